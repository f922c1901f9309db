<?php

// A web request that connects and does one of the workers' verbs, as the contender whose extension is loaded.

declare(strict_types=1);

namespace ZkRs\Bench\Php;

use ZkRs\Bench\Tree;

// By name, since an autoloader would cost more than some of the calls.
require __DIR__ . '/../../php-tests/Harness/Opcode.php';
require __DIR__ . '/../src/Tree.php';
foreach (['', 'Watching', 'Extension', 'ZkRs', 'Pecl', 'Floor'] as $kind) {
    require __DIR__ . "/../peers/php/{$kind}Client.php";
}
require __DIR__ . '/../peers/php/FloorWire.php';

/** @var array{work: string, host: string, path: string, n: string} $_GET */
['work' => $verb, 'host' => $host, 'path' => $path, 'n' => $size] = $_GET;
$n = (int) $size;
$client = match (true) {
    extension_loaded('zk_rs') => new ZkRsClient($host, null),
    extension_loaded('zookeeper') => new PeclClient($host),
    default => new FloorClient($host),
};
$children = $verb === 'many' || $verb === 'multi' ? Tree::children($path, $n) : [];
$result = $client->step($verb, $path, $n, $children)();
echo $result === $n ? 'done' : "got $result";
