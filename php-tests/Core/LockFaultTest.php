<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\Ports;
use ZkRs\Tests\Harness\Proxy;
use ZkRs\Tests\Harness\TestCase;
use ZkRs\Tests\Harness\Wait;
use ZkRs\Tests\Harness\Wire;
use ZooKeeper;
use ZooKeeper\Lock;
use ZookeeperConnectionException;
use ZookeeperLockLostException;
use ZookeeperSessionException;

/** The lock when links break, sessions expire and nodes vanish. */
final class LockFaultTest extends TestCase
{
    private const WAITER = <<<'PHP'
        $lock = new ZooKeeper\Lock(new ZooKeeper($host, null, $timeoutMs), $root, 'waiter');
        try {
            $lock->acquire();
            say($lock->isHeld());
        } catch (ZookeeperException $error) {
            say($error::class);
        }
        hear();
        PHP;

    public function testNodeDeletedByHandIsNoticedWithinTwoThirdsOfTheTimeout(): void
    {
        $lock = new Lock($this->connect(timeoutMs: 1800), $this->root);
        $lock->acquire();

        $this->observer->delete("$this->root/{$this->rootChildren()[0]}");
        $deleted = Wait::now();

        $lastSeenHeld = $deleted;
        $this->eventually(static function () use ($lock, &$lastSeenHeld): bool {
            $asked = Wait::now();
            $lastSeenHeld = $lock->isHeld() ? $asked : $lastSeenHeld;
            return $lastSeenHeld !== $asked;
        }, 'the lease to end');
        self::assertLessThanOrEqual(1.2, $lastSeenHeld - $deleted);
        self::thrown(ZookeeperLockLostException::class, static fn () => $lock->acquire(1.0));
    }

    public function testKeeperRenewsTheLeaseWithWritesAndIsHeldAsksNobody(): void
    {
        $proxy = $this->proxy();
        $lock = new Lock($this->connect($proxy->address, timeoutMs: 1800), $this->root);
        $lock->acquire();
        $proxy->resetCounts();

        $this->eventually(static fn () => $proxy->requests(Opcode::MULTI) >= 3, 'three renewals');

        $this->eventually($lock->isHeld(...), 'the lock to be held after its first lease');
        $others = array_diff_key($proxy->requestsByOpcode(), [Opcode::PING => 0, Opcode::MULTI => 0]);
        self::assertLessThanOrEqual(1, array_sum($others), 'the read that watches its node');
    }

    public function testLockIsInDoubtWhileDisconnectedAndHeldAgainAfterwards(): void
    {
        $proxy = $this->proxy();
        $lock = new Lock($this->connect($proxy->address, timeoutMs: 30_000), $this->root);
        $lock->acquire();
        $nodes = $this->rootChildren();

        $proxy->refuse();
        $this->eventually(static fn () => !$lock->isHeld(), 'the doubt, long before the lease ends', 10.0);
        $proxy->heal();

        $this->eventually($lock->isHeld(...), 'the session to confirm the lock');
        self::assertSame($nodes, $this->rootChildren());
    }

    public function testExpiredLockStaysLostAndBansWritesUntilItIsReleased(): void
    {
        $zk = $this->connect(null, $log = new EventLog());
        $lock = new Lock($zk, $this->root);
        $lock->acquire();
        [$token, [$node]] = [$lock->fencingToken(), $this->rootChildren()];

        $this->expire($zk);

        $log->awaitEvent(ZooKeeper::EPHEMERAL_LOST_EVENT, "$this->root/$node");
        self::assertSame([false, []], [$lock->isHeld(), $this->rootChildren()]);
        self::thrown(ZookeeperSessionException::class, fn () => $zk->set($this->root, 'as holder'));
        self::thrown(ZookeeperLockLostException::class, static fn () => $lock->acquire());
        $rival = new Lock($this->connect(), $this->root);
        $rival->acquire();
        $lock->release();
        self::assertCount(1, $this->rootChildren(), "the rival's node stays");
        self::assertTrue($zk->set($this->root, 'as anybody'));
        $rival->release();
        self::assertGreaterThan($token, $lock->run(static fn () => $lock->fencingToken(), 10.0));
    }

    public function testRunThrowsIfTheLockWasLostMeanwhile(): void
    {
        $zk = $this->connect();
        $lock = new Lock($zk, $this->root);

        $error = self::thrown(ZookeeperLockLostException::class, fn () => $lock->run(function () use ($zk): void {
            $old = $this->expire($zk);
            $this->eventually(static fn () => $zk->getSessionId() !== $old, 'a new session');
        }));

        self::assertSame([ZooKeeper::SESSIONEXPIRED, $this->root], [$error->getCode(), $error->getPath()]);
        self::assertTrue($lock->tryAcquire());
    }

    public function testNodeOfTheOldSessionIsWaitedForLikeAnyOther(): void
    {
        $proxy = $this->proxy();
        $zk = $this->connect($proxy->address, $log = new EventLog(), 1200);
        $lock = new Lock($zk, $this->root);
        $lock->acquire();
        [[$old, $password], $oldNodes] = [$zk->getClientId(), $this->rootChildren()];
        $proxy->refuse();
        // As a new leader would, this gives the session more time than its client thinks it has.
        new Wire($this->server->address, $old, $password);
        $log->awaitState(ZooKeeper::EXPIRED_SESSION_STATE);
        $proxy->heal();
        $this->eventually($zk->isConnected(...), 'a new session');

        self::assertFalse($lock->isHeld());
        $lock->release();
        self::assertFalse($lock->tryAcquire(0.2));
        self::assertSame($oldNodes, $this->rootChildren());

        $this->server->expire($old, $password);
        self::assertTrue($lock->tryAcquire(10.0));
    }

    /** @dataProvider interruptions */
    public function testQueuedWaitSurvives(string $fault, bool $keepsItsPlace): void
    {
        [$holder, $proxy, $waiter] = $this->queueBehindAHolder(10_000);
        $before = $this->rootChildren();

        $proxy->$fault();

        $this->eventually(static fn () => $proxy->connections() > 1, 'the reconnect');
        $this->eventuallySame(['holder', 'waiter'], $holder->contenders(...));
        self::assertSame($keepsItsPlace, $before === $this->rootChildren());
        self::assertNull($waiter->pollLine());
        $holder->release();
        self::assertTrue($waiter->receive());
        self::assertCount(1, $this->rootChildren());
    }

    public static function interruptions(): array
    {
        return ['a reconnect' => ['cut', true], 'an expiry' => ['expireSessions', false]];
    }

    public function testWaiterWhoseNodeWasDeletedDoesNotTakeTheLockWithoutOne(): void
    {
        [$holder, , $waiter] = $this->queueBehindAHolder(10_000);
        $this->observer->delete("$this->root/" . current(preg_grep('/1$/', $this->rootChildren())));

        $holder->release();

        self::assertTrue($waiter->receive());
        self::assertSame(['waiter'], $holder->contenders());
    }

    public function testQueuedWaitGivesUpAfterASessionTimeoutWithoutAConnection(): void
    {
        [$holder, $proxy, $waiter] = $this->queueBehindAHolder(1500);
        $cut = Wait::now();

        $proxy->refuse();

        self::assertSame(ZookeeperConnectionException::class, $waiter->receive());
        self::assertGreaterThan(1.4, Wait::now() - $cut);
        $proxy->heal();
        $this->eventuallySame(['holder'], $holder->contenders(...));
    }

    public function testAcquireThatHasNotQueuedFailsLikeAnyCall(): void
    {
        $zk = $this->connect('127.0.0.1:' . Ports::free(), null, 60_000, ['connect_timeout' => 200]);
        $start = Wait::now();

        self::thrown(ZookeeperConnectionException::class, fn () => (new Lock($zk, $this->root))->acquire(30.0));

        self::assertLessThan(5.0, Wait::now() - $start);
    }

    /** @return array{Lock, Proxy, PhpProcess} */
    private function queueBehindAHolder(int $timeoutMs): array
    {
        $holder = new Lock($this->connect(), $this->root, 'holder');
        $holder->acquire();
        $proxy = $this->proxy();
        $waiter = $this->php(self::WAITER, ['host' => $proxy->address, 'timeoutMs' => $timeoutMs]);
        $this->eventually(
            fn () => array_intersect(array_keys($this->server->watches()), $proxy->sessions()),
            'the waiter to watch the holder',
        );
        return [$holder, $proxy, $waiter];
    }
}
