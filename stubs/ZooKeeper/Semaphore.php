<?php

// The semaphore recipe.

declare(strict_types=1);

namespace ZooKeeper;

/** A lock that several may hold at once. */
final class Semaphore extends Lock
{
    /** Everyone on a path must give the same number of leases. */
    public function __construct(\ZooKeeper $zk, string $path, int $leases, ?string $holder = null)
    {
    }
}
