<?php

// The leader election recipe.

declare(strict_types=1);

namespace ZooKeeper;

/** Picks one leader among its participants. A participant joins again by itself after an expiry. */
final class Election
{
    /** `$id` is what the others see, `host:pid` by default. */
    public function __construct(\ZooKeeper $zk, string $path, ?string $id = null)
    {
    }

    /** Becomes a participant, without waiting to lead. */
    public function join(): void
    {
    }

    /** Steps down and withdraws. Throws if the server refuses, or none can be reached; the node goes later. */
    public function leave(): void
    {
    }

    /** Whether nobody else can lead now. False while in doubt. Costs no round trip. */
    public function isLeader(): bool
    {
    }

    /** Joins if needed, and waits to lead. False if the timeout, in seconds, passes first. */
    public function awaitLeadership(?float $timeout = null): bool
    {
    }

    /** The leader's id, if there is one. */
    public function leader(): ?string
    {
    }

    /**
     * The leader's id, then the others in their order.
     *
     * @return list<string>
     */
    public function participants(): array
    {
    }

    /**
     * A number that is larger for every later leader.
     *
     * @throws \ZookeeperLockLostException If the leadership is lost or was never won.
     */
    public function fencingToken(): int
    {
    }

    /**
     * Calls back when this participant starts or stops leading.
     *
     * @param callable(bool): mixed $cb
     */
    public function onChange(callable $cb): void
    {
    }
}
