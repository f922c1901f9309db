<?php

declare(strict_types=1);

namespace ZkRs\Frameworks\Laravel;

use Closure;
use ZkRs\Frameworks\LockPath;
use ZooKeeper;
use ZooKeeper\Lock;

/**
 * The locks that this process has, by name and owner. Laravel makes a new object for each use of a
 * name, and expects any with the right owner to release it.
 *
 * @internal
 */
final class HeldLocks
{
    private ?ZooKeeper $zk = null;
    /** @var array<string, array{owner: string, lock: Lock}> */
    private array $held = [];

    /** @param Closure(): ZooKeeper $connect Not called by a process that only caches. */
    public function __construct(private readonly Closure $connect, private readonly string $root)
    {
    }

    public function acquire(string $name, string $owner, float $timeout): bool
    {
        $lock = $this->contender($name, $owner);
        if (!$lock->tryAcquire($timeout)) {
            return false;
        }
        // An earlier entry must be of a lock that was lost.
        $this->release($name);
        $this->held[$name] = ['owner' => $owner, 'lock' => $lock];
        return true;
    }

    /** The lock that this process acquired for the owner, or for anyone. It may have been lost since. */
    public function find(string $name, ?string $owner = null): ?Lock
    {
        $entry = $this->held[$name] ?? null;
        return $entry !== null && ($owner ?? $entry['owner']) === $entry['owner'] ? $entry['lock'] : null;
    }

    /** Says whether the lock was held until now. */
    public function release(string $name, ?string $owner = null): bool
    {
        $lock = $this->find($name, $owner);
        if ($lock === null) {
            return false;
        }
        unset($this->held[$name]);
        $wasHeld = $lock->isHeld();
        $lock->release();
        return $wasHeld;
    }

    /** Asks the server, so it knows of other processes too. */
    public function owner(string $name): ?string
    {
        return $this->contender($name, null)->contenders()[0] ?? null;
    }

    private function contender(string $name, ?string $owner): Lock
    {
        return new Lock($this->zk ??= ($this->connect)(), LockPath::of($this->root, $name), $owner);
    }
}
