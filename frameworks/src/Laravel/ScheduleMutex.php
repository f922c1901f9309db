<?php

declare(strict_types=1);

namespace ZkRs\Frameworks\Laravel;

use Illuminate\Console\Scheduling\CacheEventMutex;
use Illuminate\Console\Scheduling\Event;

/** Makes the scheduler's `withoutOverlapping()` a ZooKeeper lock, if its cache has the `zookeeper` driver. */
final class ScheduleMutex extends CacheEventMutex
{
    public function create(Event $event): bool
    {
        $owner = (string) gethostname() . ':' . (string) getmypid();
        return $this->locksFor($event)?->acquire($event->mutexName(), $owner, 0.0) ?? parent::create($event);
    }

    public function exists(Event $event): bool
    {
        $locks = $this->locksFor($event);
        return $locks === null ? parent::exists($event) : $locks->owner($event->mutexName()) !== null;
    }

    public function forget(Event $event): void
    {
        if ($this->locksFor($event)?->release($event->mutexName()) === null) {
            parent::forget($event);
        }
    }

    /** A background task outlives the scheduler's process, so that process cannot hold its lock. */
    private function locksFor(Event $event): ?HeldLocks
    {
        $cache = $this->cache->store($this->store);
        return $cache instanceof LockingCache && !$event->runInBackground ? $cache->heldLocks() : null;
    }
}
