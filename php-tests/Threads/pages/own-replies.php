<?php

// Writes values of many sizes that name this request, reads each back, and prints whatever is wrong.
// Some requests use a session of their own, so that sockets come and go beside the shared one.

declare(strict_types=1);

$number = (int) $_GET['n'];
$zk = new ZooKeeper($host, options: $options + ['persistent' => (int) ($number % 8 !== 0)]);
$heard = false;
$wake = static function (int $type, int $state, string $path) use (&$heard): void {
    $heard = $path;
};
try {
    $node = $zk->create("$root/$number", '', null, ZooKeeper::EPHEMERAL);
    $zk->exists($node, $wake);
    foreach ([1, 100, $number % 10 === 0 ? 100_000 : 1000] as $repeats) {
        $zk->set($node, $value = str_repeat("$number,", $repeats));
        echo $zk->get($node) === $value ? '' : 'another value';
    }
    while (!$heard) {
        ZooKeeper::wait();
    }
    echo $heard === $node ? '' : 'another event';
} catch (ZookeeperConnectionException $failure) {
    echo $failure->isOutcomeUnknown() ? 'outcome unknown' : $failure->getMessage();
}
