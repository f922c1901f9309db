<?php

declare(strict_types=1);

namespace ZkRs\Tests\Recipes;

use Closure;
use Fiber;
use ZkRs\Tests\Harness\Process;
use ZkRs\Tests\Harness\ProcFs;
use ZooKeeper;
use ZooKeeper\Lock;
use ZooKeeper\ReadWriteLock;
use ZooKeeper\Semaphore;
use ZookeeperException;
use ZookeeperLockLostException;

/** Fibers, callbacks and signal handlers that use one Lock object are contenders, each for itself. */
final class FlowTest extends RecipeTestCase
{
    /** Per kind: a program that defines `$aside($fn)`, which runs `$fn` in a flow of its own and gives its result. */
    private const ASIDE = [
        'fiber' => '$aside = function ($fn) { ($fiber = new Fiber($fn))->start(); return $fiber->getReturn(); };',
        'watch callback' => <<<'PHP'
            $aside = function ($fn) use ($zk, $root) {
                $path = "$root/" . uniqid();
                $zk->exists($path, function () use ($fn, &$result) { $result = [$fn()]; });
                $zk->create($path, '');
                while ($result === null) ZooKeeper::wait(0.05);
                return $result[0];
            };
            PHP,
        'asynchronous signal handler' => 'pcntl_async_signals(true); $dispatch = fn () => null;' . self::SIGNAL,
        'dispatched signal handler' => '$dispatch = pcntl_signal_dispatch(...);' . self::SIGNAL,
        'signal handler under ticks' => 'declare(ticks=1); $dispatch = fn () => null;' . self::SIGNAL,
    ];
    private const SIGNAL = <<<'PHP'
        $aside = function ($fn) use ($dispatch) {
            pcntl_signal(SIGUSR2, function () use ($fn, &$result) { $result = [$fn()]; });
            say('signal me');
            while ($result === null) { usleep(1000); $dispatch(); }
            return $result[0];
        };
        PHP;

    public static function flows(): array
    {
        return array_map(static fn (string $aside): array => [$aside], self::ASIDE);
    }

    /** @dataProvider flows */
    public function testFlowWhoseAttemptFailedHoldsNothingAndReleasesNothing(string $aside): void
    {
        $seen = $this->outcome($aside, <<<'PHP'
            $lock->acquire();
            $seen = $aside(fn () => [$lock->tryAcquire(), $lock->isHeld(), $lock->release()]);
            return [...$seen, $lock->isHeld()];
            PHP);

        self::assertSame([false, false, null, true], $seen);
        self::assertCount(1, $this->ephemerals());
    }

    /** @dataProvider flows */
    public function testFlowThatNeverTriedSeesAndReleasesTheHoldThoughAnEarlierOneFailed(string $aside): void
    {
        $seen = $this->outcome($aside, <<<'PHP'
            $lock->acquire();
            $token = $lock->fencingToken();
            $entered = $aside(fn () => $lock->tryAcquire());
            $seen = $aside(fn () => [$lock->isHeld(), $lock->fencingToken() === $token, $lock->release()]);
            return [$entered, ...$seen, $lock->isHeld()];
            PHP);

        self::assertSame([false, true, true, null, false], $seen);
        self::assertSame([], $this->ephemerals());
    }

    /** @dataProvider flows */
    public function testLaterFlowDoesNotInheritTheHoldOfOneThatHasEnded(string $aside): void
    {
        $seen = $this->outcome($aside, <<<'PHP'
            return [$aside(fn () => [$lock->tryAcquire(), $lock->tryAcquire()]), $aside(fn () => $lock->tryAcquire())];
            PHP);

        self::assertSame([[true, true], false], $seen);
    }

    /** @dataProvider flows */
    public function testEndlessWaitForTheFlowThatItKeepsFromRunningThrows(string $aside): void
    {
        $code = $this->outcome($aside, <<<'PHP'
            $lock->acquire();
            return $aside(function () use ($lock) {
                try { $lock->acquire(); } catch (ZookeeperException $error) { return $error->getCode(); }
            });
            PHP);

        self::assertSame(ZooKeeper::INVALIDSTATE, $code);
        self::assertCount(1, $this->ephemerals());
    }

    /**
     * @testWith ["$lock"]
     *           ["new ZooKeeper\\Lock(new ZooKeeper($host, options: ['persistent' => 0]), $path)"]
     */
    public function testCallbackQueuesBehindTheWaitThatItInterruptsButNotForEver(string $other): void
    {
        $holder = new Lock($this->connect(), $this->path);
        $holder->acquire();
        $waiter = $this->participant(<<<PHP
            \$lock = new ZooKeeper\Lock(\$zk, \$path);
            \$other = $other;
            \$zk->exists("\$root/ring", function () use (\$other) {
                say(['value' => \$other->tryAcquire(0.05)]);
                try { \$other->acquire(); } catch (ZookeeperException \$e) { say(['value' => \$e->getCode()]); }
            })
            PHP)->begin('$lock->tryAcquire(600)');
        $this->awaitEphemerals(2);

        $this->observer->create("$this->root/ring");

        self::assertSame([false, ZooKeeper::INVALIDSTATE], [$waiter->result(), $waiter->result()]);
        $holder->release();
        self::assertTrue($waiter->result());
    }

    /**
     * @testWith ["semaphore"]
     *           ["read lock"]
     */
    public function testFibersThatShareALockEachHaveANodeAndAToken(string $kind): void
    {
        $zk = $this->connect();
        $lock = $kind === 'semaphore'
            ? new Semaphore($zk, $this->path, 2)
            : (new ReadWriteLock($zk, $this->path))->readLock();
        [$first, $second] = [self::fiber(), self::fiber()];

        self::assertSame([true, true], [$first($lock->tryAcquire(...)), $second($lock->tryAcquire(...))]);

        $this->awaitEphemerals(2);
        self::assertGreaterThan($first($lock->fencingToken(...)), $token = $second($lock->fencingToken(...)));
        $first($lock->release(...));
        $first($lock->release(...));
        self::assertSame([false, true], [$first($lock->isHeld(...)), $second($lock->isHeld(...))]);
        self::assertSame([$token], array_column(array_map($this->observer->exists(...), $this->ephemerals()), 'czxid'));
    }

    public function testFiberThatLostTheLockDoesNotTakeItsSuccessorsHoldForItsOwn(): void
    {
        $zk = $this->connect();
        $lock = new Lock($zk, $this->path);
        [$loser, $successor] = [self::fiber(), self::fiber()];
        $loser($lock->acquire(...));
        $this->expire($zk);
        $this->eventually(static fn () => $loser($lock->isLost(...)), 'the loss');

        self::assertTrue($successor(static fn () => $lock->tryAcquire(10.0)));

        self::assertSame([false, false], [$loser($lock->isHeld(...)), $lock->isHeld()]);
        $loser($lock->release(...));
        self::thrown(ZookeeperLockLostException::class, static fn () => $loser($lock->fencingToken(...)));
        self::assertSame([true, 1], [$successor($lock->isHeld(...)), count($this->ephemerals())]);
    }

    public function testRunThrowsIfAnotherFlowReleasedTheLockAndTookItAnew(): void
    {
        $lock = new Lock($this->connect(), $this->path);
        $other = self::fiber();

        self::thrown(
            ZookeeperLockLostException::class,
            static fn () => $lock->run(static fn () => $other(static fn () => [$lock->release(), $lock->acquire()])),
        );

        self::assertSame([true, 1], [$other($lock->isHeld(...)), count($this->ephemerals())]);
    }

    public function testFlowThatHasFinishedWithTheLockReleasesItForOneThatHasEnded(): void
    {
        $lock = new Lock($this->connect(), $this->path);
        $lock->run(static fn () => null);

        (new Fiber($lock->acquire(...)))->start();

        self::assertTrue($lock->isHeld());
        $lock->release();
        self::assertSame([], $this->ephemerals());
    }

    public function testCallbackDoesNotEnterADoubleBarrierAsASecondMember(): void
    {
        $member = $this->participant(<<<'PHP'
            $barrier = new ZooKeeper\DoubleBarrier($zk, $path, 2);
            $zk->exists("$root/ring", fn () => $barrier->enter(600))
            PHP)->begin('$barrier->enter(600)');
        $this->awaitEphemerals(1);

        $this->observer->create("$this->root/ring");

        self::assertSame(ZookeeperException::class, $member->thrown());
        $this->awaitEphemerals(0);
    }

    public function testEndedFibersLeaveNothingInTheLock(): void
    {
        $child = $this->php(<<<'PHP'
            // A name that is too long to send fails each attempt at once, so there can be many.
            $lock = new ZooKeeper\Lock($zk = new ZooKeeper($host, options: ['max_packet' => 1024]), $root, $holder);
            $attempt = function () use ($lock) {
                try { $lock->tryAcquire(); } catch (ZookeeperException) { }
            };
            while ($count = hear()) {
                for ($i = 0; $i < $count; $i++) (new Fiber($attempt))->start();
                say(true);
            }
            PHP, ['holder' => str_repeat('x', 2048)]);
        $child->ask(2_000);
        $before = ProcFs::residentBytes($child->pid);

        $child->ask(20_000);

        self::assertLessThan(1 << 20, ProcFs::residentBytes($child->pid) - $before);
    }

    /** Runs a program that has `$lock` and `$aside`, and keeps its process alive. */
    private function outcome(string $aside, string $program): mixed
    {
        $child = $this->php(<<<PHP
            \$lock = new ZooKeeper\Lock(\$zk = new ZooKeeper(\$host), \$path);
            $aside
            say((function () use (\$lock, \$aside) { $program })());
            hear();
            PHP, ['path' => $this->path]);
        while (($said = $child->receive()) === 'signal me') {
            $child->signal(Process::SIGUSR2);
        }
        return $said;
    }

    /** @return Closure(callable): mixed Runs each function that it is given in one and the same fiber. */
    private static function fiber(): Closure
    {
        $fiber = new Fiber(static function (): void {
            for ($work = Fiber::suspend();; $work = Fiber::suspend($outcome)) {
                try {
                    $outcome = $work();
                } catch (ZookeeperException $outcome) {
                    // Thrown again outside.
                }
            }
        });
        $fiber->start();
        return static fn (callable $work): mixed
            => ($outcome = $fiber->resume($work)) instanceof ZookeeperException ? throw $outcome : $outcome;
    }
}
