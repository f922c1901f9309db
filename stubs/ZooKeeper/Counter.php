<?php

// The counter recipe.

declare(strict_types=1);

namespace ZooKeeper;

/** A 64-bit number, shared with Curator's DistributedAtomicLong. */
final class Counter
{
    /** The number is the data of the path's node. */
    public function __construct(\ZooKeeper $zk, string $path)
    {
    }

    /** The current value; 0 before the first add(). */
    public function get(): int
    {
    }

    /** Adds atomically, and gives the new value. */
    public function add(int $n = 1): int
    {
    }
}
