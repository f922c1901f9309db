<?php

// A web request with no extension, on a socket that the worker keeps.

declare(strict_types=1);

use ZkRs\Bench\Php\FloorClient;

/** @var array{work: string, host: string, path: string} $_GET */
['work' => $work, 'host' => $host, 'path' => $path] = $_GET;

if ($work !== 'nothing') {
    require __DIR__ . '/../../php-tests/Harness/Opcode.php';
    require __DIR__ . '/../peers/php/Client.php';
    require __DIR__ . '/../peers/php/WatchingClient.php';
    require __DIR__ . '/../peers/php/FloorWire.php';
    require __DIR__ . '/../peers/php/LockQueue.php';
    require __DIR__ . '/../peers/php/FloorClient.php';
    $client = new FloorClient($host);
    $key = "$path/" . ($work === 'locks' ? mt_rand(0, 999) : 0);
    $work === 'get' ? $client->step('get', $key, 0, [])() : $client->acquire($key)();
}
echo 'done';
