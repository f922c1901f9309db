<?php

// The read-write lock recipe.

declare(strict_types=1);

namespace ZooKeeper;

/** Many readers or one writer, in the order of their arrival. */
final class ReadWriteLock
{
    /** `$holder` is as for Lock. */
    public function __construct(\ZooKeeper $zk, string $path, ?string $holder = null)
    {
    }

    /** The shared side; always the same object. */
    public function readLock(): Lock
    {
    }

    /** The exclusive side; always the same object. */
    public function writeLock(): Lock
    {
    }
}
