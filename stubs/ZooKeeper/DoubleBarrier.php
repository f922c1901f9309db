<?php

// The double barrier recipe.

declare(strict_types=1);

namespace ZooKeeper;

/** Lets a fixed number of members start together and finish together. */
final class DoubleBarrier
{
    /** Everyone on a path must give the same number of members. */
    public function __construct(\ZooKeeper $zk, string $path, int $members)
    {
    }

    /** Waits until all have entered. False if the timeout, in seconds, passes first. */
    public function enter(?float $timeout = null): bool
    {
    }

    /** Waits until all have left. False if the timeout, in seconds, passes first. */
    public function leave(?float $timeout = null): bool
    {
    }
}
