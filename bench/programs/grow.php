<?php

// Does one piece of large work, and prints its nanoseconds and the bytes that it added to the peak of resident memory.

declare(strict_types=1);

use ZkRs\Bench\Tree;
use ZkRs\Tests\Harness\ProcFs;

require_once __DIR__ . '/../autoload.php';

/** @var array{string, string, string, string, string} $argv */
[, $host, $work, $root, $n] = $argv;
$n = (int) $n;
$paths = Tree::children($root, $n);
$restored = new SplQueue();
$zk = new ZooKeeper($host, static function (int $type, int $state, string $path) use ($restored): void {
    if ($type === ZooKeeper::EPHEMERAL_RESTORED_EVENT) {
        $restored->push($type);
    }
}, 30_000);
// A new process's calls are quicker for its first tenth of a second, which would flatter the smaller size.
for ($call = 0; $call < 1_500; $call++) {
    $zk->get($root);
}

$watch = static function () use ($zk, $paths): int {
    $callback = static fn (): bool => true;
    foreach ($paths as $path) {
        $zk->get($path, $callback);
    }
    return ZooKeeper::stats()[0]['watches'];
};
$createEphemerals = static function (int $count) use ($zk): int {
    $zk->ensurePath('/ephemerals');
    for ($node = 0; $node < $count; $node++) {
        $zk->create("/ephemerals/$node", '', null, ZooKeeper::EPHEMERAL);
    }
    return ZooKeeper::stats()[0]['ephemerals'];
};
$recover = static function () use ($zk, $root, $restored, $n): int {
    for ($deadline = time() + 60; 2 * count($restored) < $n && time() < $deadline;) {
        ZooKeeper::wait(0.001);
    }
    // A call waits for whatever is left of the recovery.
    $zk->exists($root);
    return 2 * count($restored);
};
$read = static fn (string $name): ?string => $zk->get("$root/$name");

// The peak starts again from the present size.
file_put_contents('/proc/self/clear_refs', '5');
$before = ProcFs::residentBytes(posix_getpid());
$start = hrtime(true);
if ($work === 'recovery') {
    $watch();
    $createEphemerals(intdiv($n, 2));
    // The driver expires the session, and answers with the time at which that was done.
    echo $zk->getSessionId(), ' ', bin2hex($zk->getClientId()[1]), "\n";
    $start = (int) fgets(STDIN);
}
$done = match ($work) {
    'watches' => $watch(),
    'ephemerals' => $createEphemerals($n),
    'recovery' => $recover(),
    'paths' => count($zk->getMany($paths)),
    'children' => count($zk->getChildren($root)),
    'cache' => count((new ZooKeeper\Cache($zk, $root))->children($root)),
    'single-reads' => count(array_map($read, $zk->getChildren($root))),
    default => 0,
};
if ($work === 'ephemerals') {
    // Their end is part of what they cost, and an object's end removes them one by one.
    $keepsTheSession = new ZooKeeper($host, null, 30_000);
    $zk->close();
}
$time = hrtime(true) - $start;
if ($done !== $n) {
    throw new RuntimeException("$work did $done instead of $n");
}
echo $time, ' ', ProcFs::status(posix_getpid(), 'VmHWM') * 1024 - $before;
