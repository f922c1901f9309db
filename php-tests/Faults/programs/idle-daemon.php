<?php

// Holds a node and a watch, waits for events, and says each state of its session.

declare(strict_types=1);

// While this is open no callback runs before wait(), so the first state also means that all is set up.
$events = ZooKeeper::eventStream();
$zk = new ZooKeeper($host, static function (int $type, int $state): void {
    if ($type === ZooKeeper::SESSION_EVENT) {
        say($state);
    }
}, 1500);
$zk->create("$root/daemon", '', null, ZooKeeper::PRESENCE);
$zk->get($root, static fn () => null);
while (true) {
    ZooKeeper::wait();
}
