<?php

// `make thread-figures`: what a thread's calls cost beside other threads, under Apache's event MPM.

declare(strict_types=1);

use ZkRs\Tests\Harness\FpmPool;
use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\Server;
use ZkRs\Tests\Harness\Wait;
use ZkRs\Tests\Runtimes\Apache;
use ZkRs\Tests\Runtimes\Mpm;
use ZkRs\Tests\Threads\OpenRequest;

require __DIR__ . '/../../Harness/autoload.php';

const ROUNDS = 20;
const TIME_CALLS = '$times = [];
    for ($call = 0; $call < 2000; $call++) {
        $start = hrtime(true);
        $zk->get($root);
        $times[] = hrtime(true) - $start;
    }
    return $times;';
const SECONDS = 2;
/** All requests call during the same span of the machine's clock. */
const COUNT_CALLS = '$zk = new ZooKeeper($host);
    $zk->get($root);
    usleep(max(0, intdiv($_GET["from"] - hrtime(true), 1000)));
    for ($calls = 0; hrtime(true) < $_GET["until"]; $calls++) {
        %s;
    }
    echo $calls;';
const LOADS = [
    'Calls of get()' => '$zk->get($root)',
    'Turns on one lock' => '(new ZooKeeper\Lock($zk, "/lock"))->run(fn () => null)',
];

$percentile = static function (array $values, int $percent): float {
    sort($values);
    return $values[intdiv(count($values) * $percent, 100)];
};
$server = (new Server(quickStart: false))->start();
$observer = new Observer($server->address);
$observer->create('/figures', 'value');
$vars = ['host' => $server->address, 'root' => '/figures'];
$apache = new Apache(32, $vars, mpm: Mpm::Event);
[$caller, $neighbour] = [new OpenRequest($apache), new OpenRequest($apache)];

// Each puts the neighbour into its state, and gives the way out of it.
$situations = [
    'alone' => static fn (): Closure => static fn () => null,
    'beside a thread that waits for a lock' => static function () use ($observer, $neighbour): Closure {
        $observer->ensurePath('/lock');
        $held = $observer->create('/lock/_c_holder-lock-', flags: Observer::EPHEMERAL | Observer::SEQUENCE);
        $neighbour->send('(new ZooKeeper\Lock($zk, "/lock"))->run(fn () => null);');
        Wait::until(static fn (): bool => count($observer->getChildren('/lock')) === 2, 'the neighbour to queue');
        return static function () use ($observer, $neighbour, $held): void {
            $observer->delete($held);
            $neighbour->receive();
        };
    },
    'beside a thread that sits in a callback' => static function () use ($neighbour): Closure {
        $neighbour->run('$left = false;
            $zk->exists("/bell", function () use (&$left) { say("inside"); hear(); $left = true; });
            $zk->create("/bell", "");
            while (!$left) { ZooKeeper::wait(); }
            $zk->unwatch("/bell");
            $zk->delete("/bell");');
        return static fn () => $neighbour->run('');
    },
];

// The first pass warms the server up. The situations take turns, so that a drift of the machine hits them alike.
for ($round = 0; $round < ROUNDS; $round++) {
    $caller->run(TIME_CALLS);
}
$times = [];
for ($round = 0; $round < ROUNDS; $round++) {
    foreach ($situations as $name => $enter) {
        $leave = $enter();
        $times[$name] = [...$times[$name] ?? [], ...$caller->run(TIME_CALLS)];
        $leave();
    }
}
$caller->end();
$neighbour->end();
printf("PHP %s. One thread's get(), %d times each:\n", PHP_VERSION, count($times['alone']));
foreach ($times as $name => $nanoseconds) {
    printf('  %-40s', $name);
    foreach (['median' => 50, '99th percentile' => 99] as $label => $percent) {
        $value = $percentile($nanoseconds, $percent);
        printf('  %s %5.0f µs (%.2f×)', $label, $value / 1e3, $value / $percentile($times['alone'], $percent));
    }
    echo "\n";
}

$callsPerSecond = static function (Apache|FpmPool $site, int $workers, string $page): float {
    $from = hrtime(true) + 500_000_000;
    $span = ['from' => $from, 'until' => $from + SECONDS * 1_000_000_000];
    $requests = array_map(static fn (): object => $site->begin($page, $span), range(1, $workers));
    $calls = static fn (object $request): int => (int) $request->wait()->body
        ?: throw new RuntimeException("a request made no call\n" . $site->log());
    return array_sum(array_map($calls, $requests)) / SECONDS;
};
foreach (LOADS as $name => $call) {
    echo "$name per second, the median of three runs:\n";
    foreach ([1, 4, 32] as $workers) {
        $pool = new FpmPool($workers, $vars);
        $run = static fn (object $site): float => $callsPerSecond($site, $workers, sprintf(COUNT_CALLS, $call));
        $runs = array_map(static fn (): array => [$run($apache), $run($pool)], range(1, 3));
        $pool->quit();
        [$threads, $processes] = [$percentile(array_column($runs, 0), 50), $percentile(array_column($runs, 1), 50)];
        $line = "  %2d at once: threads on one connection %6.0f, FPM workers with one each %6.0f (%.2f×)\n";
        printf($line, $workers, $threads, $processes, $threads / $processes);
    }
}
$apache->quit();
