<?php

// A web request with zk_rs.

declare(strict_types=1);

/** @var array{work: string, host: string, path: string} $_GET */
['work' => $work, 'host' => $host, 'path' => $path] = $_GET;

match ($work) {
    'lock' => (new ZooKeeper\Lock(new ZooKeeper($host), "$path/0"))->run(static fn (): bool => true),
    'locks' => (new ZooKeeper\Lock(new ZooKeeper($host), "$path/" . mt_rand(0, 999)))->run(static fn (): bool => true),
    'get' => (new ZooKeeper($host))->get("$path/0"),
    'cached' => (new ZooKeeper\Cache(new ZooKeeper($host), $path))->get("$path/0"),
    'session' => require __DIR__ . '/session.php',
    default => null,
};
echo 'done';
