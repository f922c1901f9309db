<?php

declare(strict_types=1);

namespace ZkRs\Frameworks\Symfony;

use ZooKeeper;
use ZooKeeper\Lock;
use ZooKeeper\ReadWriteLock;
use ZookeeperException;

/**
 * What one key has of a resource: nothing, a share, or all of it.
 *
 * Symfony lets a holder change between reading and writing, which a place in a queue cannot do. So a
 * writer first passes a gate, and a holder keeps the gate while it changes places: no write comes between.
 *
 * @internal
 */
final class Claim
{
    private readonly Lock $gate;
    private readonly Lock $read;
    private readonly Lock $write;
    /** The side that was acquired, if any. */
    private ?Lock $side = null;
    private bool $reportedHeld = true;

    public function __construct(ZooKeeper $zk, string $path)
    {
        $sides = new ReadWriteLock($zk, $path);
        $this->read = $sides->readLock();
        $this->write = $sides->writeLock();
        // An encoded name has no colon, so this is no other resource's path.
        $this->gate = new Lock($zk, "$path:writers");
    }

    /** Symfony's automatic release skips a lock that is in doubt, which a daemon would then keep for ever. */
    public function __destruct()
    {
        if (!$this->reportedHeld) {
            $this->abandon();
        }
    }

    public function isHeld(): bool
    {
        return $this->reportedHeld = $this->side?->isHeld() ?? false;
    }

    /** Says whether it succeeded. If not, a share that was held is still held. */
    public function take(bool $shared, bool $blocking): bool
    {
        $wanted = $shared ? $this->read : $this->write;
        try {
            if (!$this->isHeld()) {
                $this->release();
                $this->side = $this->join($wanted, $blocking) ? $wanted : null;
            } elseif ($this->side !== null && $this->side !== $wanted) {
                $this->change($this->side, $wanted, $blocking);
            }
            if ($this->side !== $this->write) {
                $this->gate->release();
            }
        } catch (ZookeeperException $failure) {
            $this->abandon();
            throw $failure;
        }
        return $this->isHeld() && $this->side === $wanted;
    }

    public function release(): void
    {
        $this->side = null;
        try {
            $this->read->release();
            $this->write->release();
        } finally {
            $this->gate->release();
        }
    }

    private function join(Lock $side, bool $blocking): bool
    {
        if ($side === $this->read) {
            return self::enter($side, $blocking);
        }
        while (self::enter($this->gate, $blocking) && self::enter($side, $blocking)) {
            if ($this->gate->isHeld()) {
                return true;
            }
            // A wait that outlives its session queues again, but the gate has gone with that session.
            $this->release();
        }
        return false;
    }

    private function change(Lock $from, Lock $to, bool $blocking): void
    {
        // Whoever has the gate waits for our share to end, so waiting for the gate would be a deadlock.
        if ($from === $this->read && !($this->gate->tryAcquire() && $from->isHeld())) {
            return;
        }
        $from->release();
        if (!self::enter($to, $blocking)) {
            $to = $from;
            $to->tryAcquire();
        }
        $this->side = $to;
        if (!$this->gate->isHeld()) {
            $this->release();
        }
    }

    private static function enter(Lock $lock, bool $blocking): bool
    {
        if (!$blocking) {
            return $lock->tryAcquire();
        }
        $lock->acquire();
        return true;
    }

    private function abandon(): void
    {
        try {
            $this->release();
        } catch (ZookeeperException) {
            // The extension removes the nodes once it can reach a server.
        }
    }
}
