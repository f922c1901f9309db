<?php

// Takes turns, itself or through FPM requests. Once told to rest it takes one more, and stays connected.

declare(strict_types=1);

use ZkRs\Tests\Chaos\Bait;
use ZkRs\Tests\Chaos\Contender;
use ZkRs\Tests\Chaos\History;
use ZkRs\Tests\Harness\FastCgiRequest;
use ZkRs\Tests\Harness\Wait;

mt_srand($seed);
$request = static function () use ($socket, $page, $who): bool {
    $query = http_build_query(['who' => $who, 'seed' => mt_rand()]);
    $params = ['REQUEST_METHOD' => 'GET', 'SCRIPT_FILENAME' => $page, 'QUERY_STRING' => $query];
    try {
        $response = (new FastCgiRequest("unix://$socket", $params))->wait(120.0);
    } catch (RuntimeException $error) {
        return str_contains($error->getMessage(), 'the worker died') ? false : throw $error;
    }
    return $response->json();
};
$contend = $socket === null
    ? Contender::named($who, $host, new History($history), new Bait($folder))->contend(...)
    : $request;

do {
    $resting = Wait::readable([STDIN], Wait::now() + mt_rand(0, 40) / 1000);
} while (!$contend() || !$resting);
hear();
say('resting');
hear();
