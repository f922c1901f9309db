<?php

// Follows a node from Amp's event loop, beside the loop's other work.
//
//   ZOOKEEPER=localhost:2181 php examples/amp-loop.php

declare(strict_types=1);

use Amp\Loop;

// From Debian's php-amphp-amp. With Composer, require vendor/autoload.php in place of these.
require_once 'Amp/autoload.php';
require_once 'Amp/functions.php';
require_once 'Amp/Internal/functions.php';

// While this stream is open, callbacks run only from dispatch(), so never in the middle of the loop's own code.
$events = ZooKeeper::eventStream();
Loop::onReadable($events, static function (): void {
    ZooKeeper::dispatch();
});

$zk = new ZooKeeper(getenv('ZOOKEEPER') ?: 'localhost:2181');
$zk->ensurePath('/example/greeting');
$zk->get('/example/greeting', static function (int $type, int $state, string $path) use ($zk): void {
    if ($type === ZooKeeper::DELETED_EVENT) {
        Loop::stop();
    } else {
        echo 'greeting is now ', $zk->getMany([$path])[$path] ?: '', "\n";
    }
});

// A timer stands for the rest of the program.
Loop::repeat(200, static function (): void {
    echo "tick\n";
});

Loop::run();
echo "the greeting is gone\n";
