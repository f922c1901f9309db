<?php

declare(strict_types=1);

namespace ZkRs\Tests\Runtimes;

use ZkRs\Tests\Harness\TestCase;

/** A fatal error in a destructor that runs because the extension lets go of a value. */
final class FatalDestructorTest extends TestCase
{
    private const BEGINNING = <<<'PHP'
        class Fatal
        {
            public function __destruct() { trigger_error('the destructor failed', E_USER_ERROR); }
        }
        function doomed(): Closure
        {
            $capture = new Fatal();
            return function () use ($capture) {};
        }
        $zk = new ZooKeeper($host);
        $zk->create("$root/node", '', null, ZooKeeper::EPHEMERAL);
        register_shutdown_function(function () use ($host, $root) {
            $zk = new ZooKeeper($host);
            $zk->get($root, function () use (&$heard) { $heard = true; });
            $zk->set($root, 'at shutdown');
            ZooKeeper::wait(10.0);
            echo $heard ? 'shut down' : 'no callback ran';
        });

        PHP;
    private const NEXT_REQUEST = <<<'PHP'
        $zk = new ZooKeeper($host);
        $zk->get($root, function () use (&$calls) { $calls++; });
        $zk->set($root, 'changed');
        ZkRs\Tests\Harness\Wait::until(function () use (&$calls) { return $calls; }, 'the callback');
        $fiber = new Fiber(function () { Fiber::suspend('switched'); });
        say([getmypid(), $calls, $fiber->start(), (new ZooKeeper\Lock($zk, "$root/lock"))->tryAcquire()]);
        PHP;

    /** @dataProvider drops */
    public function testRequestEndsThereAndTheNextOneWorks(string $drop): void
    {
        $pool = $this->fpm();
        $expected = $pool->request(self::NEXT_REQUEST)->json();

        $response = $pool->request(self::BEGINNING . "$drop; echo 'went on, ';");

        self::assertSame(1, substr_count($response->stderr, 'the destructor failed'), $response->stderr);
        self::assertSame('shut down', $response->body, $response->stderr);
        $this->eventuallySame([], $this->ephemerals(...));
        self::assertSame($expected, $pool->request(self::NEXT_REQUEST)->json());
    }

    public static function drops(): array
    {
        $lastCall = '$capture = new Fatal();
            $zk->get($root, function () use ($capture, $zk, $root) { $zk->unwatch($root); });
            $capture = null;
            $zk->set($root, "changed");';
        return [
            'unwatch' => ['$zk->get($root, doomed()); $zk->unwatch($root)'],
            'close' => ['$zk->get($root, doomed()); $zk->close()'],
            'connect' => ['$zk->get($root, doomed()); $zk->connect($host)'],
            'a new session callback' => ['$zk->setWatcher(doomed()); $zk->setWatcher(fn () => 0)'],
            'the object is freed' => ['$zk->get($root, doomed()); $zk = null'],
            'the object is collected' => [
                '$zk->get($root, doomed()); $zk->get($root, fn () => $zk); $zk = null; gc_collect_cycles()',
            ],
            'a recipe is freed' => [
                '$zk->get($root, doomed()); $lock = new ZooKeeper\Lock($zk, "$root/lock"); $zk = null; $lock = null',
            ],
            'between two opcodes' => ["$lastCall while (true) { usleep(1000); }"],
            'in wait()' => ["$lastCall while (true) { ZooKeeper::wait(); }"],
            'in a wait with no end' => [
                "\$events = ZooKeeper::eventStream(); $lastCall (new ZooKeeper\\Barrier(\$zk, \$root))->wait()",
            ],
            "a callback's result" => [
                '$zk->get("$root/node", fn () => new Fatal()); $zk->set("$root/node", "x");
                while (true) { ZooKeeper::wait(); }',
            ],
            "a consumer's result" => [
                '$queue = new ZooKeeper\Queue($zk, "$root/queue"); $queue->put("x");
                $queue->consume(fn () => new Fatal())',
            ],
        ];
    }
}
