<?php

// The group membership recipe.

declare(strict_types=1);

namespace ZooKeeper;

/** A list of who is alive. Members come back by themselves after an expiry, or when somebody deletes them. */
final class Group
{
    /** Members are the children of the path. */
    public function __construct(\ZooKeeper $zk, string $path)
    {
    }

    /** Adds a member, until leave(), the client's close() or the end of the request. */
    public function join(string $id, string $data = ''): void
    {
    }

    /** Removes a member that was added here. */
    public function leave(string $id): void
    {
    }

    /**
     * Each member's data, by id.
     *
     * @return array<array-key, string>
     */
    public function members(): array
    {
    }

    /**
     * Calls back with the members whenever they change.
     *
     * @param callable(array<array-key, string>): mixed $cb
     */
    public function onChange(callable $cb): void
    {
    }
}
