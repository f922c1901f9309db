<?php

// For each number that it hears: makes that many calls,
// stops with a lock held to have its session expired, and reports.
// Every job uses new paths and closures, so that anything kept per path or per callback adds up.

declare(strict_types=1);

use ZkRs\Tests\Harness\Wait;

ini_set('zookeeper.log_level', 'error');
$zk = new ZooKeeper($host, static fn () => null, 30_000);
$zk->ensurePath("$root/config");
$zk->ensurePath("$root/daemons");
$zk->create("$root/daemons/a", '', null, ZooKeeper::EPHEMERAL);
$group = new ZooKeeper\Group($zk, "$root/group");
$group->join('soak');
$election = new ZooKeeper\Election($zk, "$root/election");
$election->join();
$cache = new ZooKeeper\Cache($zk, "$root/config");
$watch = new ZooKeeper\Watch($zk, "$root/config", static fn () => null, true);
$seen = null;
$rewatch = static function () use ($zk, $root, &$seen, &$rewatch): void {
    $seen = $zk->get("$root/config", static fn () => $rewatch());
};
$rewatch();

/** @var list<Closure(ZooKeeper, string): mixed> One call each. */
$steps = [
    static fn (ZooKeeper $job, string $path) => $job->exists($path, static fn () => $path),
    static fn (ZooKeeper $job, string $path) => $job->create($path, $path, null, ZooKeeper::EPHEMERAL),
    static fn (ZooKeeper $job, string $path) => $job->set($path, str_repeat('x', random_int(0, 2000))),
    static fn (ZooKeeper $job, string $path) => $job->get($path, null, $stat),
    static fn (ZooKeeper $job, string $path) => $job->getMany([$path, "$path-none"]),
    static fn (ZooKeeper $job, string $path) => $job->getChildren($root, static fn () => $path),
    static fn (ZooKeeper $job, string $path) => $job->transaction()->set("$root/config", $path)->commit(),
    static fn (ZooKeeper $job, string $path) => (new ZooKeeper\Lock($job, "$root/lock"))->run(static fn () => $path),
    static fn (ZooKeeper $job, string $path) => $cache->get("$root/config") . $job->getAcl($path)[0]['version'],
    static fn (ZooKeeper $job, string $path) => $job->get("$path-none"),
];

$operations = 0;
while ($goal = hear()) {
    for ($goal += $operations; $operations < $goal; $operations += count($steps)) {
        // Every other job has an object of its own, whose end must clean up; the others clean up by hand.
        $job = $operations % 20 === 0 ? new ZooKeeper($host, null, 30_000) : $zk;
        $path = "$root/job-$operations";
        try {
            array_map(static fn (Closure $step) => $step($job, $path), $steps);
        } catch (ZookeeperNoNodeException $missing) {
            $missing->getPath() === "$path-none" || throw $missing;
        }
        if ($job === $zk) {
            $zk->unwatch($path);
            $zk->unwatch($root);
            $zk->delete($path);
        }
        unset($job);
    }

    $lock = new ZooKeeper\Lock($zk, "$root/lock");
    $lock->acquire();
    [$old, $password] = $zk->getClientId();
    say([$old, bin2hex($password)]);
    posix_kill(getmypid(), SIGSTOP);
    Wait::until(static fn () => $zk->exists("$root/daemons/a") && $zk->getSessionId() !== $old, 'the node');
    $lock->release();
    $zk->set("$root/config", "after $old");
    Wait::until(static function () use (&$seen, $old, $election, $group): bool {
        return $seen === "after $old" && $election->isLeader() && isset($group->members()['soak']);
    }, 'the watch and the recipes to be back');
    $zk->sync($root);
    gc_collect_cycles();
    say(['operations' => $operations, 'heap' => memory_get_usage()] + ZooKeeper::stats()[0]);
}
