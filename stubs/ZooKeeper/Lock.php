<?php

// The lock recipe.

declare(strict_types=1);

namespace ZooKeeper;

/**
 * A first-come, first-served lock, shared with Curator's InterProcessMutex. It is held until release(), the
 * client's close() or the end of the request. The fiber that holds it may enter it again; another fiber, a
 * callback or a signal handler is a contender, also on the same object. Timeouts are in seconds.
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

    /**
     * Gives the lock up. Harmless when it is not held or was lost, and after a failed attempt.
     *
     * @throws \ZookeeperException If the server refuses, or none can be reached. The node goes later.
     */
    public function release(): void
    {
    }

    /** Whether nobody else can have the lock now. False while in doubt. Costs no round trip. */
    public function isHeld(): bool
    {
    }

    /** Whether the lock was acquired and is gone for good, as opposed to in doubt. Costs no round trip. */
    public function isLost(): bool
    {
    }

    /** Waits out a doubt. True once isHeld() is; false if the lock is lost or not acquired, or at the timeout. */
    public function awaitHeld(?float $timeout = null): bool
    {
    }

    /**
     * Calls back once for each hold of this object that is lost.
     *
     * @param callable(): mixed $cb
     */
    public function onLost(callable $cb): void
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
     * @throws \ZookeeperLockLostException Unless the release found the node or, with no answer, the lease held.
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
