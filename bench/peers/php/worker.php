<?php

// Serves as the contender whose extension is loaded, or else as the floor.

declare(strict_types=1);

namespace ZkRs\Bench\Php;

require_once __DIR__ . '/../../autoload.php';

(new Peer(match (true) {
    extension_loaded('zk_rs') => ZkRsClient::class,
    extension_loaded('zookeeper') => PeclClient::class,
    default => FloorClient::class,
}))->serve();
