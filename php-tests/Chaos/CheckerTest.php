<?php

declare(strict_types=1);

namespace ZkRs\Tests\Chaos;

use PHPUnit\Framework\TestCase;
use ZkRs\Tests\Harness\Reaper;

/** Each check of `make chaos` can fail, and none fails for a history that a pause explains. */
final class CheckerTest extends TestCase
{
    /** @dataProvider histories */
    public function testVerdict(array $failingChecks, array ...$parts): void
    {
        $ending = [
            ['event' => 'calm', 'at' => 100.0, 'contenders' => []],
            ['event' => 'end', 'orphans' => [], 'ledger' => []],
        ];

        $checker = new Checker([...array_merge(...$parts), ...$ending]);

        self::assertSame($failingChecks, array_keys($checker->violations()));
    }

    public static function histories(): array
    {
        $held = self::held(...);
        $write = static fn (string $who): array => [['event' => 'write', 'at' => 50.0, 'tenure' => $who]];
        $end = static fn (array $ledger, array $orphans = []) => [compact('ledger', 'orphans') + ['event' => 'end']];
        $commit = static fn (int $token, string $outcome) => [compact('token', 'outcome') + ['event' => 'commit']];
        $error = static fn (string $class): array
            => [['event' => 'error', 'at' => 1.0, 'who' => 'a', 'class' => $class, 'message' => '']];
        $calm = [['event' => 'calm', 'at' => 10.0, 'contenders' => ['a', 'b']]];
        $update = static fn (string $who, int $read, int $version, string $kind = 'plain-node', float $at = 1.0): array
            => [['event' => 'update', 'tenure' => $who] + compact('who', 'kind', 'read', 'version', 'at')];
        $peclError = static fn (string $class): array => [$error($class)[0] + ['kind' => 'plain-node']];
        $calmFor = [['contenders' => ['symfony@east']] + $calm[0]];
        $expiry = static fn (string $kind): array => [['event' => 'expiry', 'kind' => $kind]];
        $turn = static fn (float $at): array => $update('symfony@east', 0, 1, 'symfony', $at);
        $overlap = ['exclusion', 'tokens'];
        return [
            'one after the other' => [[], $held('a', 1, [1, 2]), $held('b', 2, [3, 4])],
            'two holders' => [$overlap, $held('a', 1, [1, 3]), $held('b', 2, [2, 4])],
            'a single yes within another tenure' => [$overlap, $held('a', 1, [1, 3]), $held('b', 2, [2])],
            'a yes that was recorded after a pause' => [[], $held('b', 2, [3, 4]), $held('a', 1, [1], pause: 8)],
            'a yes that was asked for before a pause' => [[], $held('a', 1, [2, 3]), $held('b', 2, [1], pause: 8)],
            'two leaders' => [$overlap, $held('a', 1, [1, 3], 'leader'), $held('b', 2, [2, 4], 'leader')],
            'different recipes' => [[], $held('a', 1, [1, 3], 'leader'), $held('b', 2, [2, 4])],
            'two readers' => [[], $held('a', 2, [1, 3], 'reader'), $held('b', 1, [2, 4], 'reader')],
            'a reader and a writer' => [$overlap, $held('a', 1, [1, 3], 'reader'), $held('b', 2, [2, 4], 'writer')],
            'a semaphore in full use' => [
                [],
                $held('a', 2, [1, 9], 'semaphore'),
                $held('b', 1, [2, 3], 'semaphore'),
                $held('c', 3, [4, 5], 'semaphore'),
            ],
            'a lease too many' => [
                ['exclusion'],
                $held('a', 1, [1, 9], 'semaphore'),
                $held('b', 2, [2, 5], 'semaphore'),
                $held('c', 3, [4, 6], 'semaphore'),
            ],
            'a falling token' => [['tokens'], $held('a', 2, [1, 2]), $held('b', 1, [3, 4])],
            'a repeated token' => [['tokens'], $held('a', 1, [1, 2]), $held('b', 1, [3, 4])],
            'a stale write fenced off' => [[], $held('a', 1, [1]), $held('b', 2, [3]), $write('b'), $write('a')],
            'a stale write accepted' => [
                ['tokens', 'fencing'],
                $held('a', 2, [1]),
                $held('b', 1, [3]),
                $write('b'),
                $write('a'),
            ],
            'the holder fenced off' => [
                ['tokens', 'fencing'],
                $held('a', 2, [1]),
                $held('b', 1, [3]),
                $write('a'),
                $write('b'),
            ],
            'an honest ledger' => [
                [],
                $commit(9, 'committed'),
                $commit(10, 'unknown'),
                $commit(11, 'unknown'),
                $commit(12, 'refused'),
                $end(['10-0000000001', '9-0000000000']),
            ],
            'a stale commit' => [['ledger'], $end(['1-0000000001', '2-0000000000'])],
            'a commit applied twice' => [['ledger'], $end(['1-0000000000', '1-0000000001'])],
            'a commit that is missing' => [['ledger'], $commit(1, 'committed')],
            'a refused commit that was applied' => [['ledger'], $commit(1, 'refused'), $end(['1-0000000000'])],
            'an expected exception' => [[], $error('ZookeeperConnectionException')],
            'an unexpected exception' => [['errors'], $error('ZookeeperNoNodeException')],
            'updates in turn' => [[], $update('a', 0, 1), $update('a', 0, 2), $update('b', 2, 3)],
            'updates that were recorded out of order' => [[], $update('b', 1, 2), $update('a', 0, 1)],
            'an update whose reply was lost' => [[], $update('a', 0, 1), $update('a', 0, 3), $update('b', 4, 5)],
            'updates under different locks' => [[], $update('a', 0, 1), $update('b', 0, 2, 'symfony')],
            'a write after a later tenure began' => [
                ['updates'],
                $update('a', 0, 1),
                $update('b', 1, 2),
                $update('a', 0, 3),
            ],
            'a first write over a whole later tenure' => [['updates'], $update('b', 0, 1), $update('a', 0, 2)],
            'an expiry as PECL reports it' => [[], $peclError('ZookeeperSessionException')],
            'that exception from a recipe' => [['errors'], $error('ZookeeperSessionException')],
            'a node that vanished under its program' => [['errors'], $peclError('ZookeeperNoNodeException')],
            'a hand-written lock that expired and goes on' => [[], $calmFor, $expiry('symfony'), $turn(11)],
            'one that never expired' => [['expiries'], $calmFor, $expiry('plain-node'), $turn(11)],
            'one that is stuck' => [['progress'], $calmFor, $expiry('symfony'), $turn(9)],
            'an orphan' => [['orphans'], $end([], ['/chaos/lock/x-0000000001'])],
            'progress' => [[], $calm, $held('a', 1, [11]), $held('b', 2, [12])],
            'a contender that is stuck' => [['progress'], $held('a', 1, [9]), $calm, $held('b', 2, [12])],
        ];
    }

    public function testRunThatWasCutShortFails(): void
    {
        self::assertSame(['orphans', 'progress'], array_keys((new Checker([]))->violations()));
    }

    public function testHistoryIsReadBackPastALineThatAKillCutShort(): void
    {
        $history = new History(Reaper::scratchFolder('history') . '/events');
        $history->record('fault', name: 'first');
        file_put_contents($history->path, '{"event":"held","at":1', FILE_APPEND);
        $history->record('fault', name: 'second');

        self::assertSame(['first' => 1, 'second' => 1], (new Checker($history->events()))->totals()['faults']);
    }

    /**
     * @param list<int> $times When isHeld() was asked, and said yes.
     * @param float $pause How much later each answer was recorded.
     */
    private static function held(string $who, int $token, array $times, string $role = 'lock', float $pause = 0): array
    {
        $event = ['event' => 'held', 'tenure' => $who] + compact('who', 'token', 'role');
        return array_map(static fn (int $asked) => $event + ['asked' => $asked, 'at' => $asked + $pause], $times);
    }
}
