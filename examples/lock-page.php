<?php

// A page for PHP-FPM that gives out invoice numbers. Requests on any number of machines take turns.

declare(strict_types=1);

use ZooKeeper\Lock;

// Only a worker's first request connects. Later ones find the connection open.
$zk = new ZooKeeper(getenv('ZOOKEEPER') ?: 'localhost:2181');
$lock = new Lock($zk, '/example/invoices/lock');

try {
    $json = $lock->run(static function (Lock $lock) use ($zk): string {
        $number = (int) $zk->get('/example/invoices') + 1;
        $zk->set('/example/invoices', (string) $number);

        // Give the token to storage outside ZooKeeper, so that it can refuse a holder that was overtaken.
        $invoice = ['number' => $number, 'token' => $lock->fencingToken(), 'worker' => getmypid()];
        return json_encode($invoice, JSON_THROW_ON_ERROR);
    }, timeout: 5.0);

    header('Content-Type: application/json');
    echo $json, "\n";
} catch (ZookeeperLockTimeoutException | ZookeeperConnectionException $busy) {
    error_log($busy->getMessage());
    http_response_code(503);
    header('Retry-After: 1');
}
