<?php

declare(strict_types=1);

namespace ZkRs\Tests\Faults;

use ZkRs\Tests\Harness\FpmPool;
use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\TestCase;

/** The worst that PHP code can do while the extension is on the stack. `make test-memory` repeats it under valgrind. */
class BoundaryTest extends TestCase
{
    private const STAGE = __DIR__ . '/programs/stage.php';
    protected const PATIENCE = 120.0;

    public function testScriptGoesOnAndNoNodeStaysAfterEachDeedInEachPlace(): void
    {
        $cutShort = [
            'in a lock wait' => 'ZookeeperConnectionException',
            'in run' => 'ZookeeperLockLostException',
            'in consume' => 'ZookeeperConnectionException',
        ];
        $outcomes = [
            'throw' => array_fill_keys(Stage::PLACES, 'DomainException'),
            'close' => $cutShort,
            'reconnect' => $cutShort,
            'destroy' => [],
            'unwatch' => [],
            'start a fiber' => array_fill_keys(Stage::CALLBACKS, 'FiberError'),
            'run a generator' => [],
        ];
        $script = $this->script(self::STAGE);

        foreach ($outcomes as $deed => $exceptions) {
            foreach (Stage::PLACES as $place) {
                $scene = ['deed' => $deed, 'place' => $place, 'path' => "$this->root/$deed $place"];
                $outcome = $script->ask($scene, self::PATIENCE);
                self::assertSame($exceptions[$place] ?? 'returned', $outcome, "$deed $place");
                $this->eventuallySame([], $this->ephemerals(...));
            }
        }

        $script->finish(self::PATIENCE);
    }

    public function testWorkerServesOnAndNoNodeStaysAfterEachEndingInEachPlace(): void
    {
        $endings = [
            'exit' => 'exit',
            'throw' => 'Uncaught DomainException',
            'fatal error' => 'Cannot redeclare',
            'memory limit' => 'Allowed memory size',
            'unwatch' => 'survived',
        ];
        $pool = $this->pool();
        $worker = $this->eventually($pool->workerPids(...), 'the worker');

        foreach (Stage::PLACES as $place) {
            foreach ($endings as $deed => $trace) {
                $scene = ['deed' => $deed, 'place' => $place, 'path' => "$this->root/$deed $place"];
                $response = $pool->begin(self::STAGE, $scene)->wait(self::PATIENCE);
                self::assertStringContainsString($trace, $response->body . $response->stderr, "$deed $place");
                $this->eventuallySame([], $this->ephemerals(...));
            }
        }

        self::assertSame($worker, $pool->workerPids());
        $pool->quit();
    }

    public function testFibersGeneratorsAndCyclesLetGoOfWhatTheyHeld(): void
    {
        $script = $this->script(__DIR__ . '/programs/lifetimes.php');

        self::assertSame([
            'fiber suspended in run' => [1, 'result', 0],
            'fiber dropped in run' => [1, 0],
            'callback that suspends its fiber' => 'FiberError',
            'generator dropped with a lock' => [1, 0],
            'generator as a callback' => [\ZooKeeper::CHANGED_EVENT],
            'cycles through every kind of callback' => [null, false],
            'destructors that use objects of their own cycle' => 0,
            'callback whose destructor closes the object' => 5998,
        ], $script->receive(self::PATIENCE));

        $script->finish(self::PATIENCE);
        self::assertSame([], $this->ephemerals());
    }

    protected function script(string $source): PhpProcess
    {
        return $this->php($source);
    }

    protected function pool(): FpmPool
    {
        return $this->fpm();
    }
}
