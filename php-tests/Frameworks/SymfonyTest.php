<?php

declare(strict_types=1);

namespace ZkRs\Tests\Frameworks;

use Fiber;
use Symfony\Component\Lock\Exception\LockAcquiringException;
use Symfony\Component\Lock\Exception\LockConflictedException;
use Symfony\Component\Lock\Exception\UnserializableKeyException;
use Symfony\Component\Lock\Key;
use Symfony\Component\Lock\LockFactory;
use ZkRs\Frameworks\Symfony\QueueingStore;
use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;

/** Symfony's Lock component on QueueingStore. */
final class SymfonyTest extends TestCase
{
    public static function setUpBeforeClass(): void
    {
        require_once __DIR__ . '/autoload.php';
    }

    public function testLockExcludesUntilItIsReleased(): void
    {
        [$mine, $theirs] = [$this->factory()->createLock('job'), $this->factory()->createLock('job')];
        self::assertTrue($mine->acquire());
        self::assertTrue($mine->acquire());
        self::assertFalse($theirs->acquire());
        self::assertFalse($theirs->acquireRead());
        self::assertSame([true, false], [$mine->isAcquired(), $theirs->isAcquired()]);

        $mine->release();
        self::assertSame([], $this->nodes());
        self::assertTrue($theirs->acquire());
    }

    public function testKeyIsTheHolderInEveryFiberAlsoInOneWhoseAttemptFailedEarlier(): void
    {
        [$mine, $theirs] = [$this->factory()->createLock('job'), $this->factory()->createLock('job')];
        $theirs->acquire();
        self::assertFalse($mine->acquire());
        $theirs->release();

        (new Fiber($mine->acquire(...)))->start();

        self::assertSame([true, false], [$mine->isAcquired(), $theirs->acquire()]);
        self::assertTrue($mine->acquireRead());
        $mine->release();
        self::assertSame([], $this->nodes());
    }

    public function testBlockedProcessesWaitInTheQueueAndGoInTheirOrder(): void
    {
        $lock = $this->factory()->createLock('job');
        $lock->acquire();
        $waiters = [];
        foreach ([1, 2] as $ahead) {
            $waiters[] = $this->child('say($lock->acquire(true)); hear(); $lock->release();');
            $this->eventually(fn (): bool => count($this->nodes()) === 2 + $ahead, 'a place in the queue');
        }

        $lock->release();
        self::assertTrue($waiters[0]->receive());
        self::assertNull($waiters[1]->pollLine());
        $waiters[0]->finish();
        self::assertTrue($waiters[1]->receive());
    }

    public function testReadersShareAndAWriterWaitsForTheLast(): void
    {
        $readers = [$this->factory()->createLock('job'), $this->factory()->createLock('job')];
        self::assertTrue($readers[0]->acquireRead());
        self::assertTrue($readers[1]->acquireRead(true));
        $writer = $this->child('say($lock->acquire()); say($lock->acquire(true));');
        self::assertFalse($writer->receive());
        $this->eventually(fn (): bool => count($this->nodes()) === 4, 'the writer to queue');

        $readers[0]->release();
        self::assertNull($writer->pollLine());
        $readers[1]->release();
        self::assertTrue($writer->receive());
    }

    public function testReaderIsPromotedOnlyWhenAloneAndKeepsItsShareOtherwise(): void
    {
        [$mine, $theirs] = [$this->factory()->createLock('job'), $this->factory()->createLock('job')];
        $mine->acquireRead();
        $theirs->acquireRead();
        self::assertFalse($mine->acquire());
        self::assertTrue($mine->isAcquired());

        $theirs->release();
        self::assertTrue($mine->acquire());
        self::assertFalse($theirs->acquireRead());
    }

    public function testPromotionBehindAWaitingWriterThrowsInPlaceOfADeadlock(): void
    {
        $lock = $this->factory()->createLock('job');
        $lock->acquireRead();
        $writer = $this->child('say($lock->acquire(true));');
        $this->eventually(fn (): bool => count($this->nodes()) === 3, 'the writer to queue');

        self::thrown(LockConflictedException::class, static fn (): bool => $lock->acquire(true));
        self::assertTrue($lock->isAcquired());
        $lock->release();
        self::assertTrue($writer->receive());
    }

    public function testDemotionLetsReadersInButNoWaitingWriter(): void
    {
        $lock = $this->factory()->createLock('job');
        $lock->acquire();
        $reader = $this->child('say($lock->acquireRead(true));');
        $writer = $this->child('say($lock->acquire(true));');
        $this->eventually(fn (): bool => count($this->nodes()) === 4, 'both to queue');

        self::assertTrue($lock->acquireRead());
        self::assertTrue($reader->receive());
        $reader->finish();
        self::assertNull($writer->pollLine());
        $lock->release();
        self::assertTrue($writer->receive());
    }

    public function testIsAcquiredCostsNothingAndIsFalseWhileInDoubt(): void
    {
        $proxy = $this->proxy();
        $lock = $this->factory($this->connect($proxy->address, timeoutMs: 30_000))->createLock('job');
        $lock->acquire();
        $proxy->resetCounts();
        self::assertTrue($lock->isAcquired());
        self::assertSame(0, $proxy->requests());

        $proxy->refuse();
        $this->eventually(static fn (): bool => !$lock->isAcquired(), 'the doubt');
        self::thrown(LockConflictedException::class, $lock->refresh(...));
        $proxy->heal();
        $this->eventually($lock->isAcquired(...), 'the session to confirm the lock');
    }

    public function testLockThatIsDroppedWhileInDoubtDoesNotStay(): void
    {
        $proxy = $this->proxy();
        $zk = $this->connect($proxy->address, timeoutMs: 60_000, options: ['connect_timeout' => 500]);
        $this->eventually($zk->isConnected(...), 'the connection');
        $lock = $this->factory($zk)->createLock('job');
        $lock->acquire();
        $proxy->refuse();
        $this->eventually(static fn (): bool => !$zk->isConnected(), 'the outage');

        unset($lock);
        $proxy->heal();
        $this->eventuallySame([], $this->nodes(...));
    }

    public function testLockThatWasLostIsNotAcquiredAndLeavesTheNewHolderAlone(): void
    {
        $zk = $this->connect();
        [$mine, $theirs] = [$this->factory($zk)->createLock('job'), $this->factory()->createLock('job')];
        $mine->acquire();
        $this->expire($zk);
        self::assertTrue($theirs->acquire(true));
        $this->eventually(static fn (): bool => !$mine->isAcquired(), 'the loss');

        $mine->release();
        self::assertFalse($mine->acquire());
        self::assertCount(2, $this->nodes());
        $theirs->release();
        self::assertTrue($mine->acquire());
    }

    public function testWriterWhoseSessionExpiresInTheQueueStillGetsTheWholeLock(): void
    {
        $lock = $this->factory()->createLock('job');
        $lock->acquireRead();
        $proxy = $this->proxy();
        $writer = $this->child('say($lock->acquire(true)); hear();', $proxy->address);
        $this->eventually(fn (): bool => count($this->nodes()) === 3, 'the writer to queue');
        $proxy->expireSessions();
        $this->eventually(static fn (): bool => count($proxy->sessions()) === 2, 'a new session');

        $lock->release();
        self::assertTrue($writer->receive());
        self::assertCount(2, $this->nodes(), 'its place, and the gate');
    }

    public function testLockIsReleasedByItsDestructorUnlessAskedNotTo(): void
    {
        $factory = $this->factory();
        $factory->createLock('job')->acquire();
        self::assertSame([], $this->nodes());
        $factory->createLock('job', autoRelease: false)->acquire();
        self::assertFalse($factory->createLock('job')->acquire());
    }

    public function testAnyNameIsALockOfItsOwnUnderTheRoot(): void
    {
        $factory = $this->factory();
        foreach (['', '.', '..', '%', '%.', '../x', 'a/b', 'a%2Fb', 'a', 'a:writers', "\0\xff😀"] as $name) {
            self::assertTrue($factory->createLock($name, autoRelease: false)->acquire(), $name);
        }
        self::assertCount(22, $this->observer->getChildren($this->root));
    }

    public function testKeyCannotBePassedToAnotherProcess(): void
    {
        $key = new Key('job');
        (new QueueingStore($this->connect(), $this->root))->save($key);
        self::thrown(UnserializableKeyException::class, static fn (): string => serialize($key));
    }

    public function testOutageIsAFailureAndNotAConflict(): void
    {
        $proxy = $this->proxy();
        $proxy->refuse();
        $lock = $this->factory($this->connect($proxy->address, options: ['connect_timeout' => 100]))->createLock('job');
        $failure = self::thrown(LockAcquiringException::class, $lock->acquire(...));
        self::assertStringContainsString($proxy->address, (string) $failure->getPrevious()?->getMessage());
    }

    private function factory(?ZooKeeper $zk = null): LockFactory
    {
        return new LockFactory(new QueueingStore($zk ?? $this->connect(), $this->root));
    }

    /** Another process, with its own $lock for the job. */
    private function child(string $code, ?string $host = null): PhpProcess
    {
        return $this->php('require $autoload;
            $store = new ZkRs\Frameworks\Symfony\QueueingStore(new ZooKeeper($host), $root);
            $lock = (new Symfony\Component\Lock\LockFactory($store))->createLock("job");' . $code, [
            'autoload' => __DIR__ . '/autoload.php',
            'host' => $host ?? $this->server->address,
        ]);
    }

    /** @return list<string> Places in the job's queue and at its gate. A writer has one in each. */
    private function nodes(): array
    {
        return array_merge(...array_map($this->observer->getChildren(...), [
            "$this->root/job",
            "$this->root/job:writers",
        ]));
    }
}
