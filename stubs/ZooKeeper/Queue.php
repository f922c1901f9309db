<?php

// The queue recipe.

declare(strict_types=1);

namespace ZooKeeper;

/** A first-in, first-out queue whose items survive the crash of a consumer. */
final class Queue
{
    /** Items are children of the path. */
    public function __construct(\ZooKeeper $zk, string $path)
    {
    }

    /** Adds an item at the end. */
    public function put(string $item): void
    {
    }

    /**
     * Waits for an item and calls the function with it. The item goes only when the function returns. False if the
     * timeout, in seconds, passes first.
     *
     * @param callable(string): mixed $fn
     */
    public function consume(callable $fn, ?float $timeout = null): bool
    {
    }
}
