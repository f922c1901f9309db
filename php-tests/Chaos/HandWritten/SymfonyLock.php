<?php

declare(strict_types=1);

namespace ZkRs\Tests\Chaos\HandWritten;

use Symfony\Component\Lock\LockFactory;
use Symfony\Component\Lock\LockInterface;
use Symfony\Component\Lock\Store\ZookeeperStore;

/** Symfony's own store, which keeps its node at the top of the tree. */
final class SymfonyLock extends Program
{
    private ?LockInterface $lock = null;

    public function tryLock(): bool
    {
        require_once 'Symfony/Component/Lock/autoload.php';
        $this->lock ??= (new LockFactory(new ZookeeperStore($this->zk)))
            ->createLock(basename($this->parent), ttl: null, autoRelease: false);
        return $this->lock->acquire();
    }

    public function release(): void
    {
        $this->lock->release();
    }

    public function startOver(): void
    {
        $this->lock = null;
        $this->zk = $this->newClient();
    }
}
