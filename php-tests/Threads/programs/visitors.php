<?php

// Keeps $concurrency requests for $path running at $address until it is told to stop, or has made $limit.
// Then it says how often each status and body came back. Each request has its number in $_GET['n'].

declare(strict_types=1);

use ZkRs\Tests\Harness\Wait;
use ZkRs\Tests\Runtimes\HttpRequest;

[$running, $answers, $made] = [[], [], 0];
do {
    while (count($running) < $concurrency && $made < $limit && !Wait::readable([STDIN], 0.0)) {
        $running[] = new HttpRequest($address, $path, ['n' => ++$made]);
    }
    $sockets = array_map(static fn (HttpRequest $request) => $request->socket, $running);
    $answered = $running === []
        ? []
        : (Wait::readable($sockets, Wait::now() + 60) ?: throw new RuntimeException('no request was answered in 60 s'));
    foreach (array_keys($answered) as $key) {
        $request = $running[$key]->wait();
        $answer = trim("$request->status $request->body");
        $answers[$answer] = ($answers[$answer] ?? 0) + 1;
        unset($running[$key]);
    }
} while ($answered !== []);
ksort($answers);
say($answers);
