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
 * The holder is the key, whichever fiber uses it. So each attempt gets a new Lock, which any other
 * fiber may check and release.
 *
 * @internal
 */
final class Claim
{
    private ?Lock $gate = null;
    /** The side that was acquired, if any. */
    private ?Lock $side = null;
    private bool $isShared = false;
    private bool $reportedHeld = true;

    public function __construct(private readonly ZooKeeper $zk, private readonly string $path)
    {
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
        try {
            if (!$this->isHeld()) {
                $this->release();
                $this->join($shared, $blocking);
            } elseif ($this->isShared !== $shared) {
                $this->change($shared, $blocking);
            }
            if ($this->side === null || $this->isShared) {
                $this->leaveGate();
            }
        } catch (ZookeeperException $failure) {
            $this->abandon();
            throw $failure;
        }
        return $this->isHeld() && $this->isShared === $shared;
    }

    public function release(): void
    {
        try {
            $this->leaveSide();
        } finally {
            $this->leaveGate();
        }
    }

    private function join(bool $shared, bool $blocking): void
    {
        if ($shared) {
            $this->enterSide(true, $blocking);
            return;
        }
        while ($this->enterGate($blocking) && $this->enterSide(false, $blocking) && !$this->hasGate()) {
            // A wait that outlives its session queues again, but the gate has gone with that session.
            $this->release();
        }
    }

    private function change(bool $shared, bool $blocking): void
    {
        // Whoever has the gate waits for our share to end, so waiting for the gate would be a deadlock.
        if (!$shared && !($this->enterGate(false) && $this->isHeld())) {
            return;
        }
        $this->leaveSide();
        if (!$this->enterSide($shared, $blocking)) {
            $this->enterSide(!$shared, false);
        }
        if (!$this->hasGate()) {
            $this->release();
        }
    }

    private function hasGate(): bool
    {
        return $this->gate?->isHeld() ?? false;
    }

    private function enterGate(bool $blocking): bool
    {
        // An encoded name has no colon, so this is no other resource's path.
        $gate = new Lock($this->zk, "$this->path:writers");
        if (!self::enter($gate, $blocking)) {
            return false;
        }
        $this->gate = $gate;
        return true;
    }

    private function enterSide(bool $shared, bool $blocking): bool
    {
        $sides = new ReadWriteLock($this->zk, $this->path);
        $side = $shared ? $sides->readLock() : $sides->writeLock();
        if (!self::enter($side, $blocking)) {
            return false;
        }
        [$this->side, $this->isShared] = [$side, $shared];
        return true;
    }

    private function leaveGate(): void
    {
        [$gate, $this->gate] = [$this->gate, null];
        $gate?->release();
    }

    private function leaveSide(): void
    {
        [$side, $this->side] = [$this->side, null];
        $side?->release();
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
