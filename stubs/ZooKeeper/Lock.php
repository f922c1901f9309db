<?php

// The lock recipe.

declare(strict_types=1);

namespace ZooKeeper;

/**
 * A first-come, first-served lock, shared with Curator's InterProcessMutex. It is re-entrant per object, and
 * is held until release(), the client's close() or the end of the request. Timeouts are in seconds.
 *
 *     (new Lock($zk, '/locks/report'))->run(fn (Lock $lock) => build($lock->fencingToken()), timeout: 5.0);
 */
class Lock
{
    /** `$holder` is what contenders() shows for this object, `host:pid` by default. */
    public function __construct(\ZooKeeper $zk, string $path, ?string $holder = null)
    {
    }

    /**
     * Waits for the lock.
     *
     * @throws \ZookeeperLockTimeoutException
     * @throws \ZookeeperInterruptedException
     */
    public function acquire(?float $timeout = null): void
    {
    }

    /** Waits for the lock at most this long, and says whether it was taken. */
    public function tryAcquire(float $timeout = 0): bool
    {
    }

    /** Gives the lock up. Harmless when it is not held or was lost. */
    public function release(): void
    {
    }

    /** Whether nobody else can have the lock now. False while in doubt. Costs no round trip. */
    public function isHeld(): bool
    {
    }

    /**
     * A number that is larger for every later holder.
     *
     * @throws \ZookeeperLockLostException Unless the lock has been acquired.
     */
    public function fencingToken(): int
    {
    }

    /**
     * Calls the function under the lock, and always releases.
     *
     * @template T
     * @param callable(Lock): T $fn
     * @return T
     * @throws \ZookeeperLockTimeoutException
     * @throws \ZookeeperLockLostException Unless the lock was still held when the function returned.
     */
    public function run(callable $fn, ?float $timeout = null): mixed
    {
    }

    /** Starts a transaction that commits only if this holder's node still exists. */
    public function transaction(): Transaction
    {
    }

    /**
     * The holder, then those who wait.
     *
     * @return list<string>
     */
    public function contenders(): array
    {
    }
}
