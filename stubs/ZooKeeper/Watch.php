<?php

// The subtree watch recipe.

declare(strict_types=1);

namespace ZooKeeper;

/** A lasting watch on a node and its list of children, or on a whole subtree. */
final class Watch
{
    /**
     * Starts watching. What changes during an outage is reported after it.
     *
     * @param callable(int, int, string): mixed $cb Takes the event type, the state and the path.
     */
    public function __construct(\ZooKeeper $zk, string $path, callable $cb, bool $recursive = false)
    {
    }

    /** Ends the watch. */
    public function cancel(): void
    {
    }
}
