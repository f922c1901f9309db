<?php

// Takes two turns on one lock. It releases the first, and ends by one of $endings while it holds the second.

declare(strict_types=1);

$lock = new ZooKeeper\Lock(new ZooKeeper($host, options: ['connect_timeout' => 30_000]), "$root/lock");
$note = static fn (string $step, int $token) => file_put_contents($journal, "$step $token\n", FILE_APPEND);
$enter = static function () use ($lock, $note): Closure {
    $note('enter', $token = $lock->fencingToken());
    // Lets a second holder, if there were one, run now.
    usleep(1);
    return static function () use ($lock, $note, $token): void {
        $note('leave', $token);
        $lock->awaitHeld(30.0) && $note('held', $token);
    };
};

try {
    $lock->run(static fn () => $enter()());
    $lock->acquire();
    register_shutdown_function($enter());
} catch (ZookeeperException $failure) {
    exit($failure::class);
}
// A time limit keeps everybody waiting for a second, so it is rare.
$ending = $_GET['n'] % 1000 === 500 ? 'time-limit' : ['return', 'exit', 'fatal-error'][$_GET['n'] % 3];
register_shutdown_function(static fn () => print($ending));
eval($endings[$ending]);
