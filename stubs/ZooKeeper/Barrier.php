<?php

// The barrier recipe.

declare(strict_types=1);

namespace ZooKeeper;

/** Holds everyone back while it is raised. */
final class Barrier
{
    /** The barrier is raised while the path's node exists. */
    public function __construct(\ZooKeeper $zk, string $path)
    {
    }

    /** Makes wait() block. */
    public function raise(): void
    {
    }

    /** Lets all who wait go on. */
    public function lower(): void
    {
    }

    /** Waits until the barrier is down. False if the timeout, in seconds, passes first. */
    public function wait(?float $timeout = null): bool
    {
    }
}
