<?php

// A request that takes a lock, and says how that went and how long it took.

declare(strict_types=1);

use ZkRs\Tests\Harness\Wait;

$start = Wait::now();
$error = null;
try {
    (new ZooKeeper\Lock(new ZooKeeper($host, null, 10_000, $options), "$root/page"))->run(static fn () => null);
} catch (ZookeeperException $error) {
    // Reported below.
}
say(['error' => $error ? $error::class : null, 'message' => $error?->getMessage(), 'seconds' => Wait::now() - $start]);
