<?php

// Transactions.

declare(strict_types=1);

namespace ZooKeeper;

/**
 * Steps that succeed or fail together, from ZooKeeper::transaction() or Lock::transaction().
 *
 *     $zk->transaction()->check('/config', 7)->set('/config/a', '1')->delete('/config/b')->commit();
 *
 * @phpstan-import-type Acl from \ZooKeeper
 */
final class Transaction
{
    /**
     * Adds a step like ZooKeeper::create().
     *
     * @param ?Acl $acl
     */
    public function create(string $path, ?string $value, ?array $acl = null, int $flags = 0): Transaction
    {
    }

    /** Adds a step like ZooKeeper::set(). */
    public function set(string $path, ?string $value, int $version = -1): Transaction
    {
    }

    /** Adds a step like ZooKeeper::delete(). */
    public function delete(string $path, int $version = -1): Transaction
    {
    }

    /** Adds a step that fails unless the node exists with this version, or with any for -1. */
    public function check(string $path, int $version = -1): Transaction
    {
    }

    /**
     * Runs the steps. If one fails, none has happened and its exception is thrown.
     *
     * @return list<string|true> Per step, the real path for a create and true for the others.
     */
    public function commit(): array
    {
    }
}
