<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use ArrayObject;
use WeakReference;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper\Lock;

/** How a holder tells a doubt from a loss, and hears of the loss. */
final class LockLossTest extends TestCase
{
    public function testLockThatIsNotAcquiredIsNeitherHeldNorLost(): void
    {
        $lock = new Lock($this->connect(), $this->root);
        self::assertSame([false, false], [$lock->isLost(), $lock->awaitHeld()]);

        self::assertSame([false, true], $lock->run(static fn () => [$lock->isLost(), $lock->awaitHeld(0)]));

        self::assertSame([false, false], [$lock->isLost(), $lock->awaitHeld()]);
    }

    public function testDoubtIsNoLossAndIsWaitedOut(): void
    {
        $proxy = $this->proxy();
        $holder = $this->php(<<<'PHP'
            $lock = new ZooKeeper\Lock(new ZooKeeper($host, null, 30_000), $root);
            $lock->onLost(fn () => say('lost'));
            say($lock->tryAcquire());
            while ($lock->isHeld()) usleep(1000);
            say([$lock->isLost(), $lock->awaitHeld(0.05)]);
            say([$lock->awaitHeld(), $lock->isHeld()]);
            PHP, ['host' => $proxy->address]);
        self::assertTrue($holder->receive());

        $proxy->refuse();
        self::assertSame([false, false], $holder->receive());
        $proxy->heal();

        self::assertSame([true, true], $holder->receive());
    }

    public function testDoubtThatOutlastsTheSessionEndsAsALoss(): void
    {
        $proxy = $this->proxy();
        $lock = new Lock($this->connect($proxy->address, timeoutMs: 1500), $this->root);
        $lock->acquire();
        $proxy->refuse();
        $this->eventually(static fn () => !$lock->isHeld(), 'the doubt');

        self::assertSame([false, true], [$lock->awaitHeld(), $lock->isLost()]);

        $lock->release();
        self::assertFalse($lock->isLost());
    }

    public function testOnLostIsCalledOnceForEachHoldThatIsLostAndForNoOther(): void
    {
        $zk = $this->connect();
        $lock = new Lock($zk, $this->root);
        $heard = new ArrayObject();
        $lock->onLost(static fn () => $heard->append([$lock->isLost(), $lock->release()][0]));

        foreach ([1, 2] as $losses) {
            $lock->run(static fn () => null, 10.0);
            $lock->acquire();
            $lock->acquire();
            $this->expire($zk);
            $this->eventually(static fn () => count($heard) >= $losses && $zk->isConnected(), 'the callback');
        }

        $zk->set($this->root, 'the callback has released it');
        self::assertSame([true, true], $heard->getArrayCopy());
    }

    public function testOnLostThatComesAfterTheLossIsCalledToo(): void
    {
        $zk = $this->connect();
        $lock = new Lock($zk, $this->root);
        $lock->acquire();
        $this->expire($zk);
        $this->eventually($lock->isLost(...), 'the loss');
        $heard = new ArrayObject();

        $lock->onLost(static fn () => $heard->append('lost'));

        $this->eventuallySame(['lost'], $heard->getArrayCopy(...));
    }

    public function testCallbackGoesWithItsReleasedLock(): void
    {
        $lock = new Lock($this->connect(), $this->root);
        $lock->onLost($callback = static fn () => $lock);
        $lock->run(static fn () => null);
        $weak = WeakReference::create($callback);

        unset($lock, $callback);
        gc_collect_cycles();

        self::assertNull($weak->get());
    }
}
