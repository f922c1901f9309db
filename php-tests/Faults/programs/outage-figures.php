<?php

// `make outage-figures`: measures, with default settings, what docs/failures.md quotes.

declare(strict_types=1);

use ZkRs\Tests\Faults\Failover;
use ZkRs\Tests\Faults\SignalledDaemon;
use ZkRs\Tests\Harness\Ensemble;
use ZkRs\Tests\Harness\FpmPool;
use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\ProcFs;
use ZkRs\Tests\Harness\Wait;

require __DIR__ . '/../../Harness/autoload.php';

$show = static function (string $what, array $seconds): void {
    sort($seconds);
    [$median, $worst] = [$seconds[intdiv(count($seconds), 2)], end($seconds)];
    printf("%s: median %.0f ms, worst %.0f ms of %d\n", $what, $median * 1e3, $worst * 1e3, count($seconds));
};
$ensemble = (new Ensemble())->start();
$vars = ['host' => $ensemble->address(), 'root' => '/figures', 'options' => []];
$php = static fn (string $source, array $more = []) => new PhpProcess($source, $more + $vars);

$observer = new Observer($ensemble->leader()->address);
$observer->create('/figures');
$observer->create('/figures/_c_holder-lock-', flags: Observer::EPHEMERAL | Observer::SEQUENCE);
$delays = [];
for ($round = 0; $round < 20; $round++) {
    $daemon = SignalledDaemon::start($php, '(new ZooKeeper\Lock($zk, $root))->acquire()', $round % 2 === 0);
    Wait::until(static fn () => count($observer->getChildren('/figures')) === 2, 'the waiter to queue');
    $start = Wait::now();
    $daemon->signalOnceAsleep(SIGTERM);
    $daemon->outcome();
    $delays[] = Wait::now() - $start;
    $daemon->process->finish();
}
$observer->stop();
$show('From a signal to the end of acquire()', $delays);

$load = new Failover($ensemble);
$delays = [];
for ($round = 0; $round < 10; $round++) {
    $load->reports();
    $serving = $load->killLeader();
    $delays[] = max(array_column($load->reports(), 'resumed')) - $serving;
    $ensemble->start();
}
$load->finish();
$show('Leader killed, no call failed; from a new leader to the last client going on', $delays);

$daemon = $php(__DIR__ . '/idle-daemon.php');
$daemon->receive();
$pool = new FpmPool(1, $vars);
$request = static fn (): float => $pool->request(__DIR__ . '/timed-lock-page.php')->json()['seconds'];
$request();
$cpuSeconds = static fn (): float => array_sum(array_map(
    static fn (int $thread): int => (int) file_get_contents("/proc/$daemon->pid/task/$thread/schedstat"),
    ProcFs::threads($daemon->pid),
)) / 1e9;
$ensemble->stop();
[$start, $used] = [Wait::now(), $cpuSeconds()];
$show('All servers down; the first FPM request fails', [$request()]);
$show('All servers down; later FPM requests fail', array_map($request, range(1, 60)));
$seconds = Wait::now() - $start;
$share = ($cpuSeconds() - $used) / $seconds;
printf("All servers down; a daemon uses %.3f%% of a core over %.0f s\n", $share * 100, $seconds);
