<?php

// Runs each CLI example against a real server, on a PHP that cannot run PHPUnit.

declare(strict_types=1);

use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\Proxy;
use ZkRs\Tests\Harness\Server;
use ZkRs\Tests\Harness\Wait;

require __DIR__ . '/../../Harness/autoload.php';

$server = (new Server())->start();
$observer = new Observer($server->address);
$link = new Proxy($server->address);
$greet = static fn () => $observer->set('/example/greeting', 'hello');

// For each example, in order: text to wait for, or something to do.
$stories = [
    'daemon.php' => ['ready', $link->expireSessions(...), 'session expired', 'restored', $greet, 'is now hello'],
    'amp-loop.php' => ['tick', $greet, 'is now hello', static fn () => $observer->delete('/example/greeting'), 'gone'],
    'feature-flags.php' => ['classic checkout'],
    'leader-daemon.php' => ['working with', $link->expireSessions(...), 'not leading', 'working with'],
    'lock-page.php' => ['"number":1,'],
    'prometheus.php' => ['zk_rs_expiries_total{'],
];

foreach (glob(dirname(__DIR__, 3) . '/examples/*.php') as $file) {
    $name = basename($file);
    $example = new PhpProcess($file, env: ['ZOOKEEPER' => $link->address]);
    foreach ($stories[$name] ?? throw new RuntimeException("add a story for $name to " . __FILE__) as $step) {
        if (is_string($step)) {
            Wait::until(static fn (): bool => str_contains($example->readLine(), $step), "$name to say $step");
        } else {
            $step();
        }
    }
    $example->stop();
    if (str_contains($example->stderr(), 'PHP ')) {
        throw $example->failure('raised an error');
    }
    echo "$name works on PHP ", PHP_VERSION, "\n";
}
