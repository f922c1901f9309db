<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use ZkRs\Tests\Harness\Ports;
use ZkRs\Tests\Harness\Reaper;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;

/** Events that come at an awkward moment: in a flood, a collection, a connect, a fork or a request's end. */
final class DeliveryTest extends TestCase
{
    public function testBacklogOfEqualEventsIsMergedAndKeepsTheOthers(): void
    {
        [$first, $busy, $last] = $this->php(<<<'PHP'
            $zk = new ZooKeeper($host);
            $stream = ZooKeeper::eventStream();
            $logs = array_map(fn () => new ZkRs\Tests\Core\EventLog(), range(0, 2));
            array_map($zk->exists(...), ["$root/first", $root, "$root/last"], $logs);
            $zk->create("$root/first", '');
            for ($change = 0; $change < 200; $change++) {
                $zk->set($root, $zk->get($root) . 'x');
            }
            $zk->create("$root/last", '');
            ZooKeeper::dispatch();
            say(array_map(fn ($log) => count($log->events), $logs));
            PHP)->receive();

        self::assertSame([1, 1], [$first, $last]);
        self::assertContains($busy, range(1, 16));
    }

    public function testMainFlowGetsStepsAmongEndlessEvents(): void
    {
        $child = $this->php(<<<'PHP'
            $zk = new ZooKeeper($host);
            $calls = 0;
            $zk->get($root, function () use ($zk, $root, &$calls) {
                $calls++;
                $zk->set($root, $zk->get($root));
            });
            $zk->set($root, 'from here on each callback causes the next');
            for ($turns = 0; $turns < 3; $turns++) {
                for ($seen = $calls; $calls === $seen;) {
                    usleep(100);
                }
            }
            $zk->close();
            say($turns);
            PHP);

        self::assertSame(3, $child->receive());
    }

    public function testCallbacksWaitForTheCycleCollectorAndSkipWhatItFreed(): void
    {
        $child = $this->php(<<<'PHP'
            class Service
            {
                public ZooKeeper $zk;

                public function __construct(string $host, string $root, public string $name)
                {
                    $this->zk = new ZooKeeper($host);
                    $this->zk->get($root, [$this, 'changed']);
                }

                public function changed(): void
                {
                    $GLOBALS['steps'][] = "callback of the $this->name service";
                }
            }
            class Garbage
            {
                public $cycle;

                public function __destruct()
                {
                    $GLOBALS['kept']->zk->set($GLOBALS['root'], 'changed');
                    ZooKeeper::dispatch();
                    $GLOBALS['steps'][] = 'destructor';
                }
            }
            $kept = new Service($host, $root, 'kept');
            new Service($host, $root, 'dropped');
            $garbage = new Garbage();
            $garbage->cycle = $garbage;
            unset($garbage);
            gc_collect_cycles();
            say($steps);
            PHP);

        self::assertSame(['destructor', 'callback of the kept service'], $child->receive());
    }

    /** @dataProvider logLevels */
    public function testFirstEventOfAWarmSessionComesAfterTheObjectIsStored(string $logLevel): void
    {
        // The event is held back by the clock, so a busy machine may let one through now and then.
        $early = $this->php(<<<'PHP'
            (new ZooKeeper($host))->get($root);
            for ($early = $round = 0; $round < 20; $round++) {
                $zk = $wasStored = null;
                $zk = new ZooKeeper($host, function () use (&$zk, &$wasStored) {
                    $wasStored = $zk !== null;
                });
                while ($wasStored === null) {
                    usleep(100);
                }
                $early += (int) !$wasStored;
            }
            say($early);
            PHP, ini: ['zookeeper.log_level' => $logLevel])->receive();

        self::assertLessThan(10, $early);
    }

    public static function logLevels(): array
    {
        return ['quiet' => ['warn'], 'logging' => ['debug']];
    }

    public function testEventsOfAnEarlierConnectionDoNotReachTheNewSessionCallback(): void
    {
        $child = $this->php(<<<'PHP'
            $stream = ZooKeeper::eventStream();
            $other = new ZooKeeper($host, $unrelated = new ZkRs\Tests\Core\EventLog());
            $zk = new ZooKeeper($host, fn () => null);
            $zk->get($root);
            $zk->connect($dead, $new = new ZkRs\Tests\Core\EventLog());
            ZooKeeper::dispatch();
            say([$new->states(), $unrelated->states()]);
            PHP, ['dead' => '127.0.0.1:' . Ports::free()]);

        self::assertSame([[], [ZooKeeper::CONNECTED_STATE]], $child->receive());
    }

    /** @dataProvider laterOccasions */
    public function testEventThatWaitsWhenTheStreamIsClosedRunsAt(string $occasion): void
    {
        $child = $this->php(<<<PHP
            \$zk = new ZooKeeper(\$host);
            \$stream = ZooKeeper::eventStream();
            \$zk->get(\$root, \$log = new ZkRs\\Tests\\Core\\EventLog());
            \$zk->exists("\$root/next", fn () => null);
            \$zk->set(\$root, 'changed');
            \$before = \$log->types();
            fclose(\$stream);
            $occasion;
            say([\$before, \$log->types()]);
            PHP);

        self::assertSame([[], [ZooKeeper::CHANGED_EVENT]], $child->receive());
    }

    public static function laterOccasions(): array
    {
        return [
            'the next event' => ['$zk->create("$root/next", "")'],
            'dispatch()' => ['ZooKeeper::dispatch()'],
            'wait()' => ['ZooKeeper::wait(0)'],
        ];
    }

    public function testInheritedStreamTellsOfTheChildsEventsAndIsQuietOnceTheParentHasGone(): void
    {
        $parent = $this->php(<<<'PHP'
            use ZkRs\Tests\Harness\Wait;

            $zk = new ZooKeeper($host);
            $zk->get($root);
            $stream = ZooKeeper::eventStream();
            $parent = getmypid();
            pcntl_fork() === 0 || exit;
            $isReadable = fn () => (bool) Wait::readable([$stream], Wait::now());
            Wait::until(fn () => posix_getppid() !== $parent, 'the parent to end');
            $own = new ZooKeeper($host);
            $own->get($root, $log = new ZkRs\Tests\Core\EventLog());
            $seen = [$isReadable()];
            $own->set($root, 'changed');
            $seen[] = $isReadable();
            ZooKeeper::dispatch();
            say([[...$seen, $isReadable()], $log->types()]);
            PHP);

        self::assertSame([[false, true, false], [ZooKeeper::CHANGED_EVENT]], $parent->receive());
    }

    /** @dataProvider asides */
    public function testWorkerGetsCallbacksAndCanWaitWhenForkedIn(string $aside): void
    {
        $parent = $this->php(<<<'PHP'
            $spawn = function () use ($host, $root) {
                if (pcntl_fork() > 0) {
                    return pcntl_wait($status);
                }
                $own = new ZooKeeper($host);
                $own->exists("$root/node", $log = new ZkRs\Tests\Core\EventLog());
                $own->create("$root/node", '');
                $betweenOpcodes = count($log->events);
                $stream = ZooKeeper::eventStream();
                $own->delete("$root/node");
                say([$betweenOpcodes, ZooKeeper::wait(15)]);
                exit;
            };
            $zk = new ZooKeeper($host);
            PHP . $aside);

        self::assertSame([1, 1], $parent->receive());
    }

    public static function asides(): array
    {
        return [
            'a callback' => ['$zk->get($root, $spawn); $zk->set($root, "spawn");'],
            'a signal handler' => [
                'pcntl_async_signals(true); pcntl_signal(SIGUSR1, $spawn); posix_kill(getmypid(), SIGUSR1);',
            ],
        ];
    }

    public function testStreamThatIsOpenedAsARequestWindsDownDoesNotReachTheNext(): void
    {
        $trace = Reaper::scratchFolder('trace') . '/trace';
        $pool = $this->fpm(1, ['trace' => $trace]);
        // A save handler that has no shutdown function is called after this extension has shut down.
        $late = <<<'PHP'
            session_set_save_handler(new class ($trace) extends SessionHandler {
                public function __construct(private string $trace)
                {
                }

                public function write(string $id, string $data): bool
                {
                    return (bool) file_put_contents($this->trace, get_debug_type(ZooKeeper::eventStream()));
                }
            }, false);
            session_start(['save_path' => dirname($trace)]);
            $_SESSION['changed'] = true;
            PHP;
        $next = <<<'PHP'
            for ($i = 0; $i < 2000; $i++) {
                $overFreedMemory[] = [str_repeat("\1", $i % 8), fopen('php://memory', 'r')];
            }
            $zk = new ZooKeeper($host);
            $stream = ZooKeeper::eventStream();
            $zk->get($root, fn () => null);
            $zk->set($root, 'changed');
            say([getmypid(), count(ZkRs\Tests\Harness\Wait::readable([$stream], 0)), ZooKeeper::wait(0)]);
            PHP;
        $worker = $pool->request('say(getmypid());')->json();

        $pool->request($late);

        self::assertStringEqualsFile($trace, 'resource (stream)');
        self::assertSame([$worker, 1, 1], $pool->request($next)->json());
    }
}
