<?php

declare(strict_types=1);

namespace ZkRs\Frameworks\Laravel;

use Illuminate\Cache\CacheLock;
use Illuminate\Cache\Repository;
use Illuminate\Contracts\Cache\Lock;
use Illuminate\Contracts\Cache\LockProvider;
use Illuminate\Contracts\Cache\Store;

/** A cache whose values are in another store, and whose locks are in ZooKeeper. */
final class LockingCache extends Repository implements LockProvider
{
    /** The process that dispatches a unique job takes this lock, and it must outlive that process. */
    private const UNIQUE_JOB = 'laravel_unique_job:';

    public function __construct(Store $values, private readonly HeldLocks $locks)
    {
        parent::__construct($values);
    }

    /**
     * @param string|int $name
     * @param int $seconds Counts only for unique jobs.
     * @param ?string $owner
     */
    public function lock(mixed $name, mixed $seconds = 0, mixed $owner = null): Lock
    {
        $name = (string) $name;
        if (!str_starts_with($name, self::UNIQUE_JOB)) {
            return new QueueingLock($this->locks, $name, $owner);
        }
        return $this->store instanceof LockProvider
            ? $this->store->lock($name, $seconds, $owner)
            : new CacheLock($this->store, $name, $seconds, $owner);
    }

    /**
     * @param string $name
     * @param string $owner
     */
    public function restoreLock(mixed $name, mixed $owner): Lock
    {
        return $this->lock($name, 0, $owner);
    }

    /** @internal */
    public function heldLocks(): HeldLocks
    {
        return $this->locks;
    }
}
