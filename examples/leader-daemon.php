<?php

// Start this on several machines: one of them works, and the next takes over when it stops or dies.
//
//   ZOOKEEPER=localhost:2181 php examples/leader-daemon.php

declare(strict_types=1);

use ZooKeeper\Election;

$zk = new ZooKeeper(getenv('ZOOKEEPER') ?: 'localhost:2181');
$election = new Election($zk, '/example/scheduler');
$election->onChange(static function (bool $isLeader): void {
    echo $isLeader ? "leading\n" : "not leading\n";
});

// An orderly end gives up the place, so the next takes over at once and not after the session timeout.
if (extension_loaded('pcntl')) {
    pcntl_async_signals(true);
    foreach ([SIGTERM, SIGINT] as $signal) {
        pcntl_signal($signal, static function (): never {
            exit(0);
        });
    }
}

// Joined once, it stays a participant through every outage and expiry.
$election->join();
echo "joined\n";

while (true) {
    try {
        // Ask before each piece of work, and give the token to the storage, which can then refuse a
        // leader that was overtaken in the middle of one.
        if ($election->isLeader()) {
            echo 'working with token ', $election->fencingToken(), "\n";
        }
    } catch (ZookeeperLockLostException) {
        // The leadership ended between the two calls.
    }
    // Returns early when the leadership changes.
    ZooKeeper::wait(1.0);
}
