<?php

// Runs the examples against a throwaway ZooKeeper and FPM pool, and reports what it observes.

declare(strict_types=1);

use ZkRs\Tests\Harness\FastCgiRequest;
use ZkRs\Tests\Harness\FpmPool;
use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\Process;
use ZkRs\Tests\Harness\Proxy;
use ZkRs\Tests\Harness\Server;
use ZkRs\Tests\Harness\Wait;

require __DIR__ . '/../php-tests/Harness/autoload.php';

$report = static function (bool $asPromised, string $line): void {
    echo $asPromised ? '  ok    ' : '  WRONG ', $line, "\n";
    if (!$asPromised) {
        exit(1);
    }
};
$expire = static function (Proxy $link): void {
    // A client that reconnects at the very moment of the expiry can be left unanswered for seconds.
    $link->refuse();
    $link->expireSessions();
    $link->heal();
};
$examples = dirname(__DIR__) . '/examples';
[$workers, $requests] = [4, 200];

$server = (new Server())->start();
$pool = new FpmPool($workers, pool: ['env[ZOOKEEPER]' => $server->address]);
echo "\nStarted ZooKeeper on $server->address, and PHP-FPM with $workers workers.\n";

echo "\nexamples/lock-page.php: $requests requests, $workers at a time, each adding 1 to a number under one lock\n";
$responses = $pool->requestMany("$examples/lock-page.php", $requests);
/** @var list<array{number: int, token: int, worker: int}> $invoices */
$invoices = array_map(static fn (FastCgiRequest $response): mixed => $response->json(), $responses);
$invoices = array_column($invoices, null, 'token');
ksort($invoices);
foreach (array_slice($invoices, 100, 4) as ['worker' => $pid, 'token' => $token, 'number' => $n]) {
    echo "        worker $pid had the lock with token $token and drew number $n\n";
}
$numbers = array_column($invoices, 'number');
$report(
    $numbers === range(1, $requests),
    sprintf('they took turns: %d different numbers, in the order of their tokens', count(array_unique($numbers))),
);
$connections = count($server->connections());
$report($connections === $workers, "the server counts $connections connections for $workers workers");

echo "\nexamples/daemon.php: a daemon with an ephemeral node and a watch\n";
$observer = new Observer($server->address);
$link = new Proxy($server->address);
$daemon = new PhpProcess("$examples/daemon.php", env: ['ZOOKEEPER' => $link->address]);
$daemon->readLine();
$node = '/example/daemons/' . implode($observer->getChildren('/example/daemons'));
$owner = static fn (): int => ($observer->exists($node) ?: [])['ephemeralOwner'] ?? 0;
$before = $owner();
printf("        %s belongs to session 0x%x, which we now expire\n", $node, $before);
$expire($link);
echo '        the daemon says: ', $daemon->readLine(), "\n";
echo '        the daemon says: ', $daemon->readLine(), "\n";
$after = $owner();
$report($after !== 0 && $after !== $before, sprintf('its node is back, in session 0x%x', $after));
$observer->set('/example/greeting', 'hello');
$heard = $daemon->readLine();
$report($heard === 'greeting is now hello', "its watch is back: we changed the node, and it says \"$heard\"");

echo "\nA lock's holder that is told of its loss\n";
$holdersLink = new Proxy($server->address);
$holder = new PhpProcess(<<<'PHP'
    $zk = new ZooKeeper($host);
    $lock = new ZooKeeper\Lock($zk, '/example/report');
    $told = false;
    $lock->onLost(function () use (&$told): void {
        $told = true;
    });
    $lock->acquire();
    say($lock->fencingToken());
    while (!$told) {
        ZooKeeper::wait();
    }
    say($lock->isLost() && !$lock->isHeld());
    hear();
    try {
        $zk->set('/example/greeting', 'written without the lock');
        say('nothing');
    } catch (ZookeeperException $error) {
        say($error::class);
    }
    PHP, ['host' => $holdersLink->address]);
$token = (int) $holder->receive();
echo "        it holds /example/report with token $token, and we now expire its session\n";
$expire($holdersLink);
$report($holder->receive() === true, 'its onLost() callback has run, and isLost() is true');
$rival = new PhpProcess(<<<'PHP'
    $lock = new ZooKeeper\Lock(new ZooKeeper($host), '/example/report');
    $lock->acquire();
    say($lock->fencingToken());
    PHP, ['host' => $server->address]);
$next = (int) $rival->receive();
$report($next > $token, "a rival gets the lock, with the larger token $next");
$thrown = (string) $holder->ask();
$report($observer->get('/example/greeting') === 'hello', "the loser's next write changes nothing, and throws $thrown");
$holder->finish();
$rival->finish();
$holdersLink->stop();

echo "\nStopping the daemon and FPM\n";
$observer->stop();
$daemon->signal(Process::SIGTERM);
$daemon->wait();
$pool->quit();
// The server answers a close before it drops the connection from its list.
Wait::until(static fn (): bool => $server->connections() === [], 'the connections to close');
[$connections, $sessions] = [count($server->connections()), count($server->sessions())];
$report($connections + $sessions === 0, "the server counts $connections connections and $sessions sessions");
$link->stop();
$server->stop();
