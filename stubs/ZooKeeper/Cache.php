<?php

// The cache recipe.

declare(strict_types=1);

namespace ZooKeeper;

/**
 * A subtree in the memory of the process, across requests, kept current by watches. A hit costs no round trip.
 */
final class Cache
{
    /** The methods take full paths at or below this one. */
    public function __construct(\ZooKeeper $zk, string $path)
    {
    }

    /** A node's data, or null if it has none or does not exist. */
    public function get(string $path): ?string
    {
    }

    /** Whether the node exists. */
    public function has(string $path): bool
    {
    }

    /**
     * The names of a node's children.
     *
     * @return list<string>
     */
    public function children(string $path): array
    {
    }

    /** False during an outage, when the answers are the last known ones. */
    public function isFresh(): bool
    {
    }
}
