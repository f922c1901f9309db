<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use ArrayObject;
use Closure;
use stdClass;
use ZkRs\Tests\Harness\TestCase;
use ZkRs\Tests\Harness\Wait;
use ZooKeeper;

/** Which watches end when a program that was written for one-shot watches sets another. */
final class RegisteringAgainTest extends TestCase
{
    /**
     * @testWith [["first", "second"]]
     *           [["second", "first"]]
     */
    public function testCallbackThatSetsTwoWatchesOnItsPathGetsBoth(array $names): void
    {
        $zk = $this->connect();
        $logs = ['first' => new EventLog(), 'second' => new EventLog()];
        $subscribe = function (string $name) use (&$subscribe, $zk, $logs, $names): void {
            $zk->get($this->root, static function (...$event) use ($subscribe, $name, $logs, $names): void {
                array_map($subscribe, $name === 'first' ? $names : [$name]);
                $logs[$name](...$event);
            });
        };
        $subscribe('first');

        for ($change = 1; $change <= 5; $change++) {
            $this->observer->set($this->root, "change $change");
            EventLog::settle($zk, $this->observer, $this->root);
        }

        self::assertSame([5, 4], [count($logs['first']->events), count($logs['second']->events)]);
    }

    /** @dataProvider helpers */
    public function testHelperThatWaitsForOneChangeLeavesNoCallbacksBehind(Closure $watch): void
    {
        $zk = $this->connect();
        $log = new EventLog();

        for ($call = 0; $call < 200; $call++) {
            $hasFired = $watch($zk, $this->root, $log);
            self::assertFalse($hasFired());
            $this->observer->set($this->root, "change $call");
            Wait::until($hasFired, 'the change');
            unset($hasFired);
        }

        EventLog::settle($zk, $this->observer, $this->root);
        self::assertCount(200, $log->events);
    }

    /** Each sets a watch, and gives a function that tells whether it has fired. */
    public static function helpers(): iterable
    {
        yield 'a flag by reference' => [static function (ZooKeeper $zk, string $path, EventLog $log): Closure {
            $fired = false;
            $zk->get($path, static function (...$event) use (&$fired, $log): void {
                $log(...$fired = $event);
            });
            return static function () use (&$fired): bool {
                return (bool) $fired;
            };
        }];
        yield 'one closure that refers to itself, for data and children' => [
            static function (ZooKeeper $zk, string $path, EventLog $log): Closure {
                $callback = static function (...$event) use (&$fired, &$callback, $log): void {
                    $log(...$fired = $event);
                };
                $zk->getChildren($path, $callback);
                $zk->get($path, $callback);
                return static function () use (&$fired): bool {
                    return (bool) $fired;
                };
            },
        ];
        yield 'an object, in a wrapped closure' => [static function (ZooKeeper $zk, string $path, EventLog $log) {
            $state = new stdClass();
            $inner = static fn (array $event) => $log(...$state->event = $event);
            $zk->get($path, static fn (...$event) => $inner($event));
            return static fn (): bool => isset($state->event);
        }];
        yield 'a container' => [static function (ZooKeeper $zk, string $path, EventLog $log): Closure {
            $events = new ArrayObject();
            $zk->get($path, static fn (...$event) => $log(...$events[] = $event));
            return static fn (): bool => count($events) > 0;
        }];
        yield 'a method of a new object' => [static function (ZooKeeper $zk, string $path, EventLog $log): Closure {
            $zk->get($path, [$waiter = new class ($log) {
                public bool $fired = false;

                public function __construct(private EventLog $log)
                {
                }

                public function wake(int $type, int $state, string $path): void
                {
                    ($this->log)($type, $state, $path);
                    $this->fired = true;
                }
            }, 'wake']);
            return static fn (): bool => $waiter->fired;
        }];
    }

    /** @dataProvider listeners */
    public function testListenersThatDifferAllStay(Closure $make): void
    {
        $zk = $this->connect();
        $heard = new ArrayObject();
        $kept = [];

        foreach (['a', 'b', 'c'] as $name) {
            $zk->get($this->root, $make($name, $heard, $kept));
            $this->observer->set($this->root, $name);
            EventLog::settle($zk, $this->observer, $this->root);
        }

        self::assertSame('aababc', implode($heard->getArrayCopy()));
    }

    public static function listeners(): iterable
    {
        yield 'in a value' => [static fn (string $name, ArrayObject $heard) => static fn () => $heard[] = $name];
        yield 'in what their own objects are for' => [static function (string $name, ArrayObject $heard): Closure {
            $settings = (object) ['name' => $name];
            return static fn () => $heard[] = $settings->name;
        }];
        yield 'in a variable that others have' => [static function (string $name, ArrayObject $heard, array &$kept) {
            $kept[] = &$name;
            return static function () use (&$name, $heard): void {
                $heard[] = $name;
            };
        }];
        yield "in others' objects" => [static function (string $name, ArrayObject $heard, array &$kept): Closure {
            $kept[] = $service = new ArrayObject([$name]);
            return static function () use (&$service, $heard): void {
                $heard[] = $service[0];
            };
        }];
    }

    public function testWatchThatHasNotFiredStaysThoughOnlyItsOwnVariableDiffers(): void
    {
        $zk = $this->connect();
        $heard = new ArrayObject();
        $watch = fn (string $name) => $zk->get($this->root, static function () use (&$name, $heard): void {
            $heard[] = $name;
        });

        array_map($watch, ['a', 'b']);
        $this->observer->set($this->root, 'changed');

        $this->eventuallySame(['a', 'b'], $heard->getArrayCopy(...));
    }

    /** @dataProvider awkwardValues */
    public function testClosuresAreComparedWhateverTheyCapture(string $build, int $calls): void
    {
        $child = $this->php('$build = function () { ' . $build . ' return $value; };' . <<<'PHP'
            $zk = new ZooKeeper($host);
            $log = new ZkRs\Tests\Core\EventLog();
            $watch = fn ($value) => $zk->get($root, fn (...$event) => $log(...$event) ?? $value);
            $watch($build());
            $watch($build());
            $zk->set($root, 'changed');
            $watch($build());
            ZooKeeper::dispatch();
            say(count($log->events));
            hear();
            PHP, ini: ['memory_limit' => '-1', 'zend.enable_gc' => '0']);

        self::assertSame($calls, $child->receive());
    }

    public static function awkwardValues(): array
    {
        return [
            'an array that contains itself' => ['$value = [1]; $value[] = &$value;', 1],
            'a cycle of objects' => ['$value = new stdClass(); $value->self = [$value];', 2],
            'a deep array' => ['for ($value = [], $i = 0; $i < 200_000; $i++) { $value = [$value]; } '
                . '$GLOBALS["kept"][] = $value;', 1],
            'two to the 64 paths' => ['for ($value = [1], $i = 0; $i < 64; $i++) { $value = [$value, $value]; }', 1],
            'a long array' => ['$value = range(1, 500_000);', 1],
            'not a number' => ['$value = [NAN];', 1],
        ];
    }

    public function testWatchesOnFinishedJobsDoNotPileUpAndThoseThatMatterStay(): void
    {
        $zk = $this->connect($this->server->address . $this->root);
        $zk->ensurePath('/app/jobs');
        $log = new EventLog();
        $runJob = static function (string $path) use ($zk, $log): void {
            $zk->exists($zk->create($path, ''), $log);
            $zk->delete($path);
        };
        $zk->ensurePath('/app/settings');
        $runJob('/app/settings/rate');
        $runJob('/app/jobs/paused');
        $runJob('/app/jobs/job-awaited-1');
        $zk->exists('/app/jobs/job-awaited-1', $log);
        $zk->exists('/app/jobs/job-never-there-1', $log);

        for ($job = 1; $job <= 3000; $job++) {
            $runJob("/app/jobs/job-$job");
        }

        $zk->sync('/');
        self::assertLessThan(1200, count($this->server->watches()[$zk->getSessionId()]));
        self::assertLessThan(1200, array_column(ZooKeeper::stats(), 'watches', 'session_id')[$zk->getSessionId()]);
        $names = ['settings/rate', 'jobs/paused', 'jobs/job-awaited-1', 'jobs/job-never-there-1', 'jobs/job-2100'];
        $paths = array_map(static fn (string $name): string => $zk->create("/app/$name", ''), $names);
        $this->eventuallySame($paths, static fn (): array => $log->paths(ZooKeeper::CREATED_EVENT));
    }

    public function testThousandsOfSettingsAreHeardOfAfterAllWereDeleted(): void
    {
        $zk = $this->connect($this->server->address . $this->root);
        $paths = array_map(static fn (int $n): string => "/setting-$n", range(1, 1500));
        $log = new EventLog();
        array_map(static fn (string $path) => $zk->get($zk->create($path, ''), $log), $paths);

        array_map($zk->delete(...), $paths);
        $log->await(1500);
        array_map(static fn (string $path) => $zk->create($path, ''), $paths);

        $this->eventuallySame($paths, static fn (): array => $log->paths(ZooKeeper::CREATED_EVENT));
    }
}
