<?php

declare(strict_types=1);

namespace ZkRs\Frameworks\Symfony;

use Symfony\Component\Lock\BlockingSharedLockStoreInterface;
use Symfony\Component\Lock\BlockingStoreInterface;
use Symfony\Component\Lock\Exception\LockAcquiringException;
use Symfony\Component\Lock\Exception\LockConflictedException;
use Symfony\Component\Lock\Exception\LockReleasingException;
use Symfony\Component\Lock\Key;
use ZkRs\Frameworks\LockPath;
use ZooKeeper;
use ZookeeperException;

/** A store for Symfony's Lock component that waits in ZooKeeper's queue, and has shared locks. */
final class QueueingStore implements BlockingStoreInterface, BlockingSharedLockStoreInterface
{
    public function __construct(private readonly ZooKeeper $zk, private readonly string $root = '/locks/symfony')
    {
    }

    public function save(Key $key): void
    {
        $this->take($key, shared: false, blocking: false);
    }

    public function waitAndSave(Key $key): void
    {
        $this->take($key, shared: false, blocking: true);
    }

    public function saveRead(Key $key): void
    {
        $this->take($key, shared: true, blocking: false);
    }

    public function waitAndSaveRead(Key $key): void
    {
        $this->take($key, shared: true, blocking: true);
    }

    /** Costs no round trip, and is false while the lock is in doubt. */
    public function exists(Key $key): bool
    {
        return $this->claim($key)?->isHeld() ?? false;
    }

    /** A lock lasts as long as its holder, so there is no time to extend: this only checks that it is held. */
    public function putOffExpiration(Key $key, float $ttl): void
    {
        if (!$this->exists($key)) {
            throw new LockConflictedException("The lock \"$key\" is not held.");
        }
    }

    public function delete(Key $key): void
    {
        try {
            $this->claim($key)?->release();
        } catch (ZookeeperException $failure) {
            throw new LockReleasingException($failure->getMessage(), 0, $failure);
        }
    }

    private function take(Key $key, bool $shared, bool $blocking): void
    {
        try {
            $claim = $this->claim($key) ?? new Claim($this->zk, LockPath::of($this->root, (string) $key));
            $key->setState($this->stateName(), $claim);
            $key->markUnserializable();
            if (!$claim->take($shared, $blocking)) {
                throw new LockConflictedException("The lock \"$key\" is taken.");
            }
        } catch (ZookeeperException $failure) {
            throw new LockAcquiringException($failure->getMessage(), 0, $failure);
        }
    }

    private function claim(Key $key): ?Claim
    {
        /** @var ?Claim */
        return $key->hasState($this->stateName()) ? $key->getState($this->stateName()) : null;
    }

    /** CombinedStore gives one key to several stores. */
    private function stateName(): string
    {
        return self::class . ':' . (string) spl_object_id($this->zk) . $this->root;
    }
}
