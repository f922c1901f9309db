<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use ArrayObject;
use WeakReference;
use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper\Lock;
use ZookeeperLockLostException;

/** How a holder tells a doubt from a loss and hears of the loss, and what run() makes of each. */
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
        $lock->onLost(static fn () => $heard->append([$lock->isLost(), $lock->release(), $lock->release()][0]));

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

    public function testDeletionShowsLongBeforeTheLeaseIsRenewed(): void
    {
        $zk = $this->connect(timeoutMs: 60_000);
        $lock = new Lock($zk, $this->root);
        $heard = new ArrayObject();
        $lock->onLost(static fn () => $heard->append('lost'));
        $lock->acquire();

        $this->deleteHolder();

        $this->eventuallySame(['lost'], $heard->getArrayCopy(...), 10.0);
        self::assertSame([false, true, false], [$lock->isHeld(), $lock->isLost(), $lock->awaitHeld()]);
    }

    public function testShortRunWhoseNodeWasDeletedThrowsAndCallsOnLost(): void
    {
        $zk = $this->connect(timeoutMs: 60_000);
        $lock = new Lock($zk, $this->root);
        $heard = new ArrayObject();
        $lock->onLost(static fn () => $heard->append('lost'));

        $error = self::thrown(ZookeeperLockLostException::class, fn () => $lock->run($this->deleteHolder(...)));

        self::assertSame($this->root, $error->getPath());
        $this->eventuallySame(['lost'], $heard->getArrayCopy(...));
        self::assertTrue($zk->set($this->root, 'the loss is settled'));
    }

    public function testRunReturnsThoughTheServerWasDownWhenTheWorkEnded(): void
    {
        $server = $this->useOwnServer();
        $job = $this->php(<<<'PHP'
            $zk = new ZooKeeper($host, null, 30_000, ['connect_timeout' => 30_000]);
            say((new ZooKeeper\Lock($zk, $root))->run(function (ZooKeeper\Lock $lock) {
                say('working');
                while ($lock->isHeld()) usleep(1000);
                say('in doubt');
                return 'done';
            }));
            hear();
            PHP);
        self::assertSame('working', $job->receive());

        $server->stop();
        self::assertSame('in doubt', $job->receive());
        $server->start();

        self::assertSame('done', $job->receive());
        self::assertSame([], $this->ephemerals());
    }

    public function testRunReturnsIfItsReleaseFindsTheNodeThoughTheLeaseHadRunOut(): void
    {
        $proxy = $this->proxy();
        $lock = new Lock($this->connect($proxy->address, timeoutMs: 9000), $this->root);

        $result = $lock->run(static function () use ($proxy): string {
            // Longer than a lease, and shorter than the session.
            $proxy->refuse();
            usleep(6_100_000);
            $proxy->heal();
            return 'done';
        });

        self::assertSame(['done', []], [$result, $this->rootChildren()]);
    }

    /**
     * @testWith [false]
     *           [true]
     */
    public function testRunWhoseReleaseIsNotAnsweredReturnsWithinTheLease(bool $staysDown): void
    {
        $proxy = $this->proxy();
        $lock = new Lock($this->connect($proxy->address, null, 30_000, ['connect_timeout' => 500]), $this->root);

        $result = $lock->run(static function () use ($proxy, $staysDown): string {
            $staysDown ? $proxy->refuse() : $proxy->dropReply([Opcode::DELETE, Opcode::MULTI]);
            return 'done';
        });

        self::assertSame('done', $result);
        $proxy->heal();
        $this->eventuallySame([], $this->rootChildren(...));
    }

    public function testRunWhoseReleaseIsNotAnsweredThrowsPastTheLease(): void
    {
        $proxy = $this->proxy();
        $lock = new Lock($this->connect($proxy->address, null, 3000, ['connect_timeout' => 200]), $this->root);

        self::thrown(ZookeeperLockLostException::class, static fn () => $lock->run(static function () use ($proxy) {
            $proxy->refuse();
            usleep(2_100_000);
        }));
    }

    public function testInnerRunGoesByTheLease(): void
    {
        $proxy = $this->proxy();
        $lock = new Lock($this->connect($proxy->address, timeoutMs: 30_000), $this->root);
        $lock->acquire();

        $result = $lock->run(function () use ($lock, $proxy): string {
            $proxy->refuse();
            $this->eventually(static fn () => !$lock->isHeld(), 'the doubt');
            return 'done';
        });

        self::assertSame('done', $result);
        $proxy->heal();
        self::assertTrue($lock->awaitHeld(10.0));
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

    private function deleteHolder(): void
    {
        $this->observer->delete("$this->root/{$this->rootChildren()[0]}");
    }
}
