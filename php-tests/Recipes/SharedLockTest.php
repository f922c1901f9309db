<?php

declare(strict_types=1);

namespace ZkRs\Tests\Recipes;

use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\Process;
use ZooKeeper;
use ZooKeeper\ReadWriteLock;
use ZooKeeper\Semaphore;
use ZookeeperException;
use ZookeeperLockLostException;
use ZookeeperSessionException;

/** The locks that several may hold: the read-write lock and the semaphore. */
final class SharedLockTest extends RecipeTestCase
{
    private const READ = '$lock = (new ZooKeeper\ReadWriteLock($zk, $path))->readLock()';
    private const WRITE = '$lock = (new ZooKeeper\ReadWriteLock($zk, $path))->writeLock()';
    private const ONLY_LEASE = '$lock = new ZooKeeper\Semaphore($zk, $path, 1)';

    public function testReadersShareAndALateReaderDoesNotOvertakeAWriter(): void
    {
        [$first, $second, $writer, $late] = $this->participants(4, <<<'PHP'
            $pair = new ZooKeeper\ReadWriteLock($zk, $path, "p$number");
            $lock = $number === 2 ? $pair->writeLock() : $pair->readLock()
            PHP);
        $first->run('$lock->acquire()');
        $second->run('$lock->acquire()');
        $writer->beginWaiting('$lock->acquire()');
        $late->beginWaiting('$lock->acquire()');
        self::assertSame(['p0', 'p1', 'p2', 'p3'], $first->ask('$lock->contenders()'));

        $second->run('$lock->release()');
        self::assertTrue($writer->isStillWaiting());
        $first->run('$lock->release()');
        $writer->result();
        self::assertTrue($late->isStillWaiting());
        $writer->run('$lock->release()');
        $late->result();

        self::assertSame($late->nodes(), $this->ephemerals());
    }

    public function testWritersAreAloneUnderContention(): void
    {
        $all = $this->participants(4, '$pair = new ZooKeeper\ReadWriteLock($zk, $path); $zk->ensurePath("$root/in")');

        $crowds = self::askAll($all, <<<'PHP'
            array_map(function (int $round) use ($zk, $root, $pair, $number) {
                $side = ($round + $number) % 3 === 0 ? 'write' : 'read';
                return $pair->{$side . 'Lock'}()->run(function () use ($zk, $root, $side, $number) {
                    $zk->create("$root/in/$side$number", '');
                    $inside = $zk->getChildren("$root/in");
                    $zk->delete("$root/in/$side$number");
                    return implode(' ', $inside);
                });
            }, range(1, 30))
            PHP);

        $withAWriter = preg_grep('/write/', array_merge(...$crowds));
        self::assertCount(40, $withAWriter);
        self::assertSame([], preg_grep('/ /', $withAWriter));
        self::assertSame([], $this->ephemerals());
    }

    public function testSemaphoreNeverHasMoreHoldersThanLeases(): void
    {
        $all = $this->participants(5, '$lease = new ZooKeeper\Semaphore($zk, $path, 2); $zk->ensurePath("$root/in")');

        $crowds = self::askAll($all, <<<'PHP'
            array_map(fn () => $lease->run(function () use ($zk, $root, $number) {
                $zk->create("$root/in/$number", '');
                $inside = count($zk->getChildren("$root/in"));
                $zk->delete("$root/in/$number");
                return $inside;
            }), range(1, 20))
            PHP);

        self::assertLessThanOrEqual(2, max(array_merge(...$crowds)));
        $this->awaitEphemerals(0);
    }

    public function testSemaphoreGivesAllItsLeasesAndListsHoldersBeforeWaiters(): void
    {
        $all = $this->participants(5, '$lease = new ZooKeeper\Semaphore($zk, $path, 3, "p$number")');
        foreach ([0, 1, 2] as $number) {
            self::assertTrue($all[$number]->ask('$lease->tryAcquire()'));
        }
        $all[3]->beginWaiting('$lease->acquire()');
        $all[4]->beginWaiting('$lease->acquire()');
        self::assertSame(['p0', 'p1', 'p2', 'p3', 'p4'], $all[0]->ask('$lease->contenders()'));

        $all[1]->run('$lease->release()');

        $all[3]->result();
        self::assertTrue($all[4]->isStillWaiting());
        $this->eventuallySame(['p0', 'p2', 'p3', 'p4'], static fn () => $all[0]->ask('$lease->contenders()'));
    }

    public static function rivals(): array
    {
        return [
            'reader and writer' => [self::READ, self::WRITE],
            'writer and reader' => [self::WRITE, self::READ],
            'semaphore' => [self::ONLY_LEASE, self::ONLY_LEASE],
        ];
    }

    /** @dataProvider rivals */
    public function testExpiredHolderIsFencedOffUntilItReleases(string $holderLock, string $rivalLock): void
    {
        $holder = $this->participant("$holderLock; \$lock->acquire()");
        $token = $holder->ask('$lock->fencingToken()');
        $rival = $this->participant($rivalLock)->beginWaiting('$lock->acquire()');

        $holder->expire();
        $rival->result();
        $holder->awaitNewSession();

        self::assertFalse($holder->ask('$lock->isHeld()'));
        self::assertGreaterThan($token, $rival->ask('$lock->fencingToken()'));
        self::assertSame(ZookeeperSessionException::class, $holder->begin('$zk->set($root, "stale")')->thrown());
        $guarded = '$lock->transaction()->set($root, "stale")->commit()';
        self::assertSame(ZookeeperLockLostException::class, $holder->begin($guarded)->thrown());
        $holder->run('$lock->release(); $zk->set($root, "free again")');
        self::assertTrue($rival->ask('$lock->isHeld()'));
        self::assertSame([], $holder->nodes());
    }

    /** @dataProvider rivals */
    public function testKilledHolderIsFollowedByItsRival(string $holderLock, string $rivalLock): void
    {
        $holder = $this->participant("$holderLock; \$lock->acquire()");
        $rival = $this->participant($rivalLock)->beginWaiting('$lock->tryAcquire(600)');

        $holder->kill();

        self::assertTrue($rival->result());
        $this->awaitEphemerals(1);
    }

    public function testLeaseOfAKilledHolderIsFreedByTheServersOwnTimeout(): void
    {
        $rival = $this->participant(self::ONLY_LEASE);
        $holder = $this->participant(self::ONLY_LEASE . '; $lock->acquire()', ['timeoutMs' => 1000]);

        $holder->process->signal(Process::SIGKILL);

        self::assertTrue($rival->ask('$lock->tryAcquire(600)'));
        self::assertNotContains($holder->sessionId, $this->server->sessions());
    }

    /** @dataProvider rivals */
    public function testForkedChildHoldsNothingAndIsARival(string $holderLock, string $rivalLock): void
    {
        $parent = $this->participant("$holderLock; \$held = \$lock; \$held->acquire(); $rivalLock");

        self::assertSame([false, false], $parent->askFork('[$held->isHeld(), $lock->tryAcquire(0.05)]'));
        self::assertTrue($parent->ask('$held->isHeld()'));
    }

    /** Newer Curators give the reader's node the writer's number, so it appears ahead of those who wait. */
    public function testWriterKeepsWaitingWhenTheHolderDowngradesToAReadLock(): void
    {
        $this->observer->create($this->path);
        $write = $this->observer->create("$this->path/_c_a-__WRIT__", flags: Observer::EPHEMERAL | Observer::SEQUENCE);
        $writer = $this->participant(self::WRITE)->begin('$lock->tryAcquire(600)');
        $this->eventuallySame([$write], $writer->watches(...));

        $read = $this->observer->create(str_replace('WRIT', 'READ', $write), flags: Observer::EPHEMERAL);
        $this->observer->delete($write);

        $this->eventuallySame([$read], $writer->watches(...));
        $this->observer->delete($read);
        self::assertTrue($writer->result());
    }

    public function testEachSideIsOneReentrantLockAndNeitherTurnsIntoTheOther(): void
    {
        $pair = new ReadWriteLock($this->connect(), $this->path);
        $sides = [$pair->readLock(), $pair->writeLock()];
        self::assertSame($sides, [$pair->readLock(), $pair->writeLock()]);

        foreach ([$sides, array_reverse($sides)] as [$held, $other]) {
            $held->run(fn () => $held->run(function () use ($other): void {
                self::assertCount(1, $this->ephemerals());
                self::assertFalse($other->tryAcquire());
                $refusal = self::thrown(ZookeeperException::class, $other->acquire(...));
                self::assertSame(ZooKeeper::INVALIDSTATE, $refusal->getCode());
            }));
            self::assertSame([], $this->ephemerals());
        }
    }

    public function testEndlessWaitThrowsOnlyWhenThisProcessHasEveryLease(): void
    {
        $zk = $this->connect();
        $acquire = fn () => (new Semaphore($zk, $this->path, 2))->acquire();
        $acquire();
        $acquire();

        self::assertSame(ZooKeeper::INVALIDSTATE, self::thrown(ZookeeperException::class, $acquire)->getCode());
        $this->awaitEphemerals(2);
    }
}
