<?php

// `make chaos`: chaos.php HISTORY_FILE SECONDS [SEED]

declare(strict_types=1);

use ZkRs\Tests\Chaos\Checker;
use ZkRs\Tests\Chaos\Contender;
use ZkRs\Tests\Chaos\Fleet;
use ZkRs\Tests\Chaos\HandWritten\Kind;
use ZkRs\Tests\Chaos\History;
use ZkRs\Tests\Chaos\Nemesis;
use ZkRs\Tests\Harness\Ensemble;
use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\Wait;

require __DIR__ . '/../../Harness/autoload.php';

[, $file, $seconds, $seed] = $argv + [1 => '', '', (string) random_int(1, 999_999)];
if (!ctype_digit($seconds) || !ctype_digit($seed)) {
    fwrite(STDERR, "usage: chaos.php HISTORY_FILE SECONDS [SEED], both whole numbers\n");
    exit(2);
}
ini_set('memory_limit', '-1');
echo "make chaos CHAOS_SECONDS=$seconds CHAOS_SEED=$seed\n";
file_put_contents($file, '');
$history = new History(realpath($file));

// A follower that is cut off serves on for syncLimit ticks: 4 s, which is twice the session timeout.
$ensemble = (new Ensemble(['syncLimit' => 20], partitionable: true))->start();
$observer = new Observer($ensemble->leader()->address);
$observer->ensurePath(Contender::LEDGER);
foreach (Kind::cases() as $kind) {
    array_map($observer->ensurePath(...), [$kind->parent(), $kind->balance()]);
}
$observer->stop();
$fleet = new Fleet($ensemble, $history, (int) $seed);
$waiting = static fn (): array => array_diff($fleet->names(), (new Checker($history->events()))->holdersAfter(0.0));
Wait::until(static fn (): bool => $waiting() === [], 'each contender to have a turn', 60.0);

(new Nemesis($ensemble, $fleet, $history))->rage((float) $seconds, (int) $seed);

$history->record('calm', contenders: $fleet->names());
$fleet->rest(60.0);
// The nodes of the killed go when their sessions expire. Those of the living must go without that.
$leader = $ensemble->leader();
$deadline = Wait::now() + Wait::PATIENCE;
Wait::until(static fn () => $leader->ephemerals() === [] || Wait::now() > $deadline, 'the nodes to go', INF);
$ledger = (new Observer($leader->address))->getChildren(Contender::LEDGER);
$history->record('end', orphans: array_merge(...$leader->ephemerals()), ledger: $ledger);

$checker = new Checker($history->events());
foreach ($checker->totals() as $what => $counts) {
    $parts = array_map(static fn (string $kind, int $count) => "$kind $count", array_keys($counts), $counts);
    echo "$what: ", implode(', ', $parts) ?: 'none', "\n";
}
$violations = $checker->violations();
foreach ($violations as $check => $found) {
    echo "FAILED $check, ", count($found), " times:\n  ", implode("\n  ", array_slice($found, 0, 5)), "\n";
}
if ($violations !== []) {
    echo $fleet->failures(), "The history is in $file, and the seed was $seed.\n";
    exit(1);
}
$fleet->finish();
echo "clean\n";
