<?php

// The child's side of Participant: runs each piece of code that it hears, all in one scope.

declare(strict_types=1);

$zk = new ZooKeeper($host, null, $timeoutMs, $options);
say(['value' => $zk->getSessionId()]);

while ([$code, $inFork] = hear()) {
    if ($inFork && pcntl_fork() > 0) {
        pcntl_wait($status);
        say(['value' => $status]);
        continue;
    }
    try {
        say(['value' => eval($code)]);
    } catch (Exception $thrown) {
        say(['thrown' => $thrown::class, 'message' => $thrown->getMessage()]);
    }
    if ($inFork) {
        exit(0);
    }
}
