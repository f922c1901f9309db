<?php

// Takes a turn on a lock of sequential nodes, as programs for PECL's extension do. The node's number is the token.

declare(strict_types=1);

$note = static fn (string $step, int $token) => file_put_contents($journal, "$step $token\n", FILE_APPEND);
$acl = [['perms' => Zookeeper::PERM_ALL, 'scheme' => 'world', 'id' => 'anyone']];
$zk = new Zookeeper($host);
try {
    $node = $zk->create("$root/lock-", '', $acl, Zookeeper::EPHEMERAL | Zookeeper::SEQUENCE);
    // Like most such programs, it never looks for its own node in the list.
    while ($ahead = array_filter($zk->getChildren($root), static fn (string $name) => $name < basename($node))) {
        $woken = false;
        $wake = static function () use (&$woken): void {
            $woken = true;
        };
        for ($waits = $zk->exists("$root/" . max($ahead), $wake); $waits && !$woken;) {
            usleep(1000);
            Zookeeper::dispatch();
        }
    }
    $note('enter', $token = (int) substr($node, -10));
    usleep(200);
    $note('leave', $token);
    $zk->set($root, 'written as the holder');
    $note('held', $token);
    // Every other request leaves the node to its end.
    $_GET['n'] % 2 === 0 || $zk->delete($node);
} catch (ZookeeperException $failure) {
    echo $failure::class;
}
