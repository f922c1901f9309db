<?php

// A daemon that shows that it is alive and follows a setting. It needs no code to survive a session
// expiry: the extension brings the node and the watch back.
//
//   ZOOKEEPER=localhost:2181 php examples/daemon.php

declare(strict_types=1);

$zk = new ZooKeeper(getenv('ZOOKEEPER') ?: 'localhost:2181');
$zk->setWatcher(static function (int $type, int $state, string $path): void {
    if ($type === ZooKeeper::SESSION_EVENT && $state === ZooKeeper::EXPIRED_SESSION_STATE) {
        echo "session expired\n";
    } elseif ($type === ZooKeeper::EPHEMERAL_RESTORED_EVENT) {
        echo "restored $path\n";
    }
});

$zk->ensurePath('/example/daemons');
$zk->create('/example/daemons/' . (string) gethostname() . '-' . (string) getmypid(), '', null, ZooKeeper::PRESENCE);

// Registered once, called for every change.
$zk->ensurePath('/example/greeting');
$zk->get('/example/greeting', static function (int $type, int $state, string $path) use ($zk): void {
    if ($type !== ZooKeeper::DELETED_EVENT) {
        echo 'greeting is now ', $zk->get($path) ?? '', "\n";
    }
});

// An orderly end closes the session, so the node goes at once and not after the session timeout.
if (extension_loaded('pcntl')) {
    $stop = static function (): never {
        exit(0);
    };
    pcntl_async_signals(true);
    pcntl_signal(SIGTERM, $stop);
    pcntl_signal(SIGINT, $stop);
}

echo "ready\n";
while (true) {
    ZooKeeper::wait();
}
