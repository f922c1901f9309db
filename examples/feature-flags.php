<?php

// A page for PHP-FPM that is steered by feature flags. A worker's first request loads them. Later ones
// read them from its memory, which watches keep current. Switch one on with ZooKeeper's own client:
//
//   zkCli.sh create /example/flags/new-checkout on

declare(strict_types=1);

use ZooKeeper\Cache;

$zk = new ZooKeeper(getenv('ZOOKEEPER') ?: 'localhost:2181', options: ['connect_timeout' => 1000]);
$flags = new Cache($zk, '/example/flags');

try {
    // In an outage this is the last known value.
    $newCheckout = $flags->get('/example/flags/new-checkout') === 'on';
} catch (ZookeeperConnectionException) {
    // The worker started during the outage, so it knows no value yet.
    $newCheckout = false;
}

header('Content-Type: text/plain');
echo $newCheckout ? "new checkout\n" : "classic checkout\n";
