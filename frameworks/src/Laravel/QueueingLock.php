<?php

declare(strict_types=1);

namespace ZkRs\Frameworks\Laravel;

use Illuminate\Cache\Lock;
use Illuminate\Contracts\Cache\LockTimeoutException;
use LogicException;
use ZookeeperLockLostException;

/** What `Cache::lock()` gives. It has no expiry time: it ends with its release, its request or its process. */
final class QueueingLock extends Lock
{
    public function __construct(private readonly HeldLocks $locks, string $name, ?string $owner)
    {
        parent::__construct($name, 0, $owner);
    }

    public function acquire(): bool
    {
        return $this->locks->acquire($this->name, $this->owner, 0.0);
    }

    /**
     * Waits in the queue, where Laravel's own locks poll.
     *
     * @param int|float $seconds
     * @param ?callable $callback
     */
    public function block(mixed $seconds, mixed $callback = null): mixed
    {
        if (!$this->locks->acquire($this->name, $this->owner, max(0.0, (float) $seconds))) {
            throw new LockTimeoutException("The lock \"$this->name\" did not become free within $seconds s.");
        }
        if ($callback === null) {
            return true;
        }
        try {
            return $callback();
        } finally {
            $this->release();
        }
    }

    /** False if this process did not hold the lock for this owner, or not until now. */
    public function release(): bool
    {
        return $this->locks->release($this->name, $this->owner);
    }

    /** @throws LogicException If another process holds it, which would go on believing so. */
    public function forceRelease(): void
    {
        if (!$this->locks->release($this->name) && $this->getCurrentOwner() !== '') {
            throw new LogicException("Another process holds the lock \"$this->name\"; end that process to free it.");
        }
    }

    /** Whether nobody else can have the lock now. Costs no round trip. */
    public function isHeld(): bool
    {
        return $this->locks->find($this->name, $this->owner)?->isHeld() ?? false;
    }

    /** A number that is larger for every later holder. */
    public function fencingToken(): int
    {
        return $this->locks->find($this->name, $this->owner)?->fencingToken()
            ?? throw new ZookeeperLockLostException("The lock \"$this->name\" is not held.");
    }

    protected function getCurrentOwner(): string
    {
        return $this->locks->owner($this->name) ?? '';
    }
}
