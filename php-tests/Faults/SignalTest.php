<?php

declare(strict_types=1);

namespace ZkRs\Tests\Faults;

use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\ProcFs;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;
use ZookeeperConnectionException;
use ZookeeperInterruptedException;
use ZookeeperNoNodeException;

/** What signals do to waits and calls. */
final class SignalTest extends TestCase
{
    private const ACQUIRE = '(new ZooKeeper\Lock($zk, $root))->acquire()';

    /** @dataProvider waits */
    public function testSignalEndsARecipesWaitAndWithdrawsItsNode(string $wait, bool $async): void
    {
        $zk = $this->connect();
        (new ZooKeeper\Lock($zk, $this->root))->acquire();
        (new ZooKeeper\ReadWriteLock($zk, "$this->root/rw"))->writeLock()->acquire();
        (new ZooKeeper\Semaphore($zk, "$this->root/pool", 1))->acquire();
        (new ZooKeeper\Election($zk, "$this->root/election"))->awaitLeadership();
        (new ZooKeeper\Barrier($zk, "$this->root/barrier"))->raise();
        $daemon = SignalledDaemon::start($this->php(...), $wait, $async);

        $daemon->signalOnceAsleep(SIGTERM);

        self::assertSame([ZookeeperInterruptedException::class, $async ? [SIGTERM] : []], $daemon->outcome());
        self::assertArrayNotHasKey($daemon->sessionId, $this->server->ephemerals());
        self::assertSame([SIGTERM], $daemon->dispatchSignals());
        self::assertArrayHasKey($daemon->sessionId, $this->server->connections());
    }

    public static function waits(): array
    {
        return [
            'lock' => [self::ACQUIRE, true],
            'lock, without async signals' => [self::ACQUIRE, false],
            'lock with a timeout' => ['(new ZooKeeper\Lock($zk, $root))->tryAcquire(600)', true],
            'run' => ['(new ZooKeeper\Lock($zk, $root))->run(fn () => 1)', true],
            'read lock' => ['(new ZooKeeper\ReadWriteLock($zk, "$root/rw"))->readLock()->acquire()', true],
            'semaphore' => ['(new ZooKeeper\Semaphore($zk, "$root/pool", 1))->acquire()', true],
            'election' => ['(new ZooKeeper\Election($zk, "$root/election"))->awaitLeadership()', true],
            'barrier' => ['(new ZooKeeper\Barrier($zk, "$root/barrier"))->wait()', true],
            'double barrier' => ['(new ZooKeeper\DoubleBarrier($zk, "$root/meeting", 2))->enter()', true],
            'queue, without async signals' => ['(new ZooKeeper\Queue($zk, "$root/jobs"))->consume("strlen")', false],
        ];
    }

    /**
     * @testWith [true]
     *           [false]
     */
    public function testSignalMakesWaitReturn(bool $async): void
    {
        $daemon = SignalledDaemon::start($this->php(...), 'ZooKeeper::wait()', $async);

        $daemon->signalOnceAsleep(SIGTERM);

        self::assertSame([0, $async ? [SIGTERM] : []], $daemon->outcome());
        self::assertSame([SIGTERM], $daemon->dispatchSignals());
    }

    /** @dataProvider harmlessSignals */
    public function testWaiterKeepsItsPlaceThrough(array $signals, bool $async, array $handled): void
    {
        $holder = new ZooKeeper\Lock($this->connect(), $this->root);
        $holder->acquire();
        $daemon = SignalledDaemon::start($this->php(...), self::ACQUIRE, $async);
        $this->eventually(fn () => $this->server->watches()[$daemon->sessionId] ?? null, 'the waiter to queue');
        $place = $this->server->ephemerals()[$daemon->sessionId];

        array_map($daemon->signalOnceAsleep(...), $signals);

        self::assertNull($daemon->process->pollLine(0.2), 'the wait goes on');
        $holder->release();
        self::assertNull($daemon->outcome()[0]);
        self::assertSame($handled, $daemon->dispatchSignals());
        self::assertSame($place, $this->server->ephemerals()[$daemon->sessionId]);
    }

    public static function harmlessSignals(): array
    {
        return [
            'SIGCHLD with a handler' => [[SIGCHLD], true, [SIGCHLD]],
            'SIGCHLD, without async signals' => [[SIGCHLD], false, [SIGCHLD]],
            'signals without a handler' => [[SIGWINCH, SIGHUP, SIGSTOP, SIGCONT], true, []],
        ];
    }

    /** @dataProvider ordinaryCalls */
    public function testOrdinaryCallEndsFirstAndThenTheHandlerRuns(string $call, bool $async, string $result): void
    {
        $this->observer->set($this->root, 'value');
        $proxy = $this->proxy();
        $proxy->holdReplies(Opcode::GET_DATA);
        $daemon = SignalledDaemon::start($this->php(...), $call, $async, ['host' => $proxy->address]);
        $this->eventually($proxy->faults(...), 'the call to block');

        $daemon->signalOnceAsleep(SIGTERM);

        self::assertNull($daemon->process->pollLine(0.2), 'the call goes on');
        $result === ZookeeperConnectionException::class ? $proxy->refuse() : $proxy->releaseReplies();
        self::assertSame([$result, $async ? [SIGTERM] : []], $daemon->outcome());
        self::assertSame([SIGTERM], $daemon->dispatchSignals());
    }

    public static function ordinaryCalls(): array
    {
        return [
            'it returns' => ['$zk->get($root)', true, 'value'],
            'it is refused' => ['$zk->get("$root/none")', true, ZookeeperNoNodeException::class],
            'it is refused, without async signals' => ['$zk->get("$root/no")', false, ZookeeperNoNodeException::class],
            'it loses the server' => ['$zk->get($root)', true, ZookeeperConnectionException::class],
        ];
    }

    public function testExceptionOfAHandlerLeavesTheWaitAndWithdrawsTheNode(): void
    {
        (new ZooKeeper\Lock($this->connect(), $this->root))->acquire();
        $wait = '[pcntl_signal(SIGTERM, fn () => throw new LogicException()), ' . self::ACQUIRE . ']';
        $daemon = SignalledDaemon::start($this->php(...), $wait, true);

        $daemon->signalOnceAsleep(SIGTERM);

        self::assertSame(['LogicException', []], $daemon->outcome());
        self::assertCount(1, $this->observer->getChildren($this->root));
    }

    public function testHandlerThatExitsDuringAWaitEndsTheSession(): void
    {
        (new ZooKeeper\Lock($this->connect(), $this->root))->acquire();
        $wait = '[pcntl_signal(SIGTERM, fn () => exit(7)), ' . self::ACQUIRE . ']';
        $daemon = SignalledDaemon::start($this->php(...), $wait, true);

        $daemon->signalOnceAsleep(SIGTERM);

        self::assertSame(7, $daemon->process->wait());
        self::assertNotContains($daemon->sessionId, $this->server->sessions());
        self::assertCount(1, $this->observer->getChildren($this->root));
    }

    public function testNoSignalIsLostAmongCallsWaitsAndCallbacks(): void
    {
        $daemon = $this->busyDaemon();

        for ($sent = 1; $sent <= 300; $sent++) {
            $daemon->signal(SIGUSR1);
            self::assertSame($sent, $daemon->receive());
        }
    }

    public function testSignalThatTheScriptBlocksDoesNotLandOnTheExtensionsThread(): void
    {
        $daemon = $this->php(<<<'PHP'
            $zk = new ZooKeeper($host);
            $zk->get($root);
            pcntl_sigprocmask(SIG_BLOCK, $signals);
            say('blocked');
            hear();
            $zk->get($root);
            say(array_map(fn (int $signal) => pcntl_sigtimedwait([$signal], $info, 5), $signals));
            PHP, ['signals' => $signals = [SIGINT, SIGTERM, SIGUSR1, SIGALRM, SIGRTMIN]]);
        $daemon->receive();
        self::assertGreaterThan(1, count(ProcFs::threads($daemon->pid)));

        array_map($daemon->signal(...), $signals);

        self::assertSame($signals, $daemon->ask());
    }

    private function busyDaemon(): PhpProcess
    {
        $daemon = $this->php(<<<'PHP'
            $zk = new ZooKeeper($host);
            $zk->get($root, fn () => $zk->exists($root));
            $handled = 0;
            pcntl_async_signals(true);
            pcntl_signal(SIGUSR1, function () use (&$handled): void {
                say(++$handled);
            });
            say('ready');
            for ($round = 0; $round < 1_000_000; $round++) {
                $zk->set($root, "$round");
                ZooKeeper::wait(0.0005);
                try {
                    $zk->get("$root/none");
                } catch (ZookeeperNoNodeException) {
                }
            }
            PHP);
        $daemon->receive();
        return $daemon;
    }
}
