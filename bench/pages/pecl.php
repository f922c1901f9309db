<?php

// A web request with the PECL extension, whose session lasts for one request.

declare(strict_types=1);

use ZkRs\Bench\Php\PeclClient;

/** @var array{work: string, host: string, path: string} $_GET */
['work' => $work, 'host' => $host, 'path' => $path] = $_GET;

if ($work === 'session') {
    require __DIR__ . '/session.php';
} elseif ($work === 'get') {
    (new ZooKeeper($host))->get("$path/0");
} else {
    require __DIR__ . '/../peers/php/Client.php';
    require __DIR__ . '/../peers/php/ExtensionClient.php';
    require __DIR__ . '/../peers/php/LockQueue.php';
    require __DIR__ . '/../peers/php/PeclClient.php';
    (new PeclClient($host))->acquire("$path/" . ($work === 'lock' ? 0 : mt_rand(0, 999)))();
}
echo 'done';
