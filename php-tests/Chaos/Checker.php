<?php

declare(strict_types=1);

namespace ZkRs\Tests\Chaos;

use Generator;
use Symfony\Component\Lock\Exception\LockAcquiringException;
use Symfony\Component\Lock\Exception\LockReleasingException;
use ZkRs\Tests\Chaos\HandWritten\Kind;

/** Judges a History. It reports only what the events prove, wherever a process may have been paused. */
final class Checker
{
    /** What the documentation tells a program to expect in an outage. */
    private const EXPECTED_ERRORS = ['ZookeeperConnectionException', 'ZookeeperLockLostException'];
    /** What a hand-written lock can meet on PECL. That its node is missing, for one, is not among it. */
    private const PECL_ERRORS = [
        'ZookeeperConnectionException',
        'ZookeeperSessionException',
        LockAcquiringException::class,
        LockReleasingException::class,
    ];

    /** @var array<string, Tenure> In the order of `since`. */
    private array $tenures = [];
    /** @var array<string, list<array<string, mixed>>> All other events, by kind. */
    private array $events = [
        'commit' => [],
        'update' => [],
        'expiry' => [],
        'error' => [],
        'fault' => [],
        'calm' => [],
        'end' => [],
    ];
    /** @var list<array{Tenure, Tenure, float}> Writes that the resource turned down: whose, for whom, and when. */
    private array $fencedOff = [];
    /** @var array<string, Tenure> By path, the latest writer that the resource has accepted. */
    private array $fence = [];
    /** @var list<array{Tenure, Tenure}> Each change of the accepted writer. */
    private array $handovers = [];
    private int $writes = 0;

    /** @param iterable<array<string, mixed>> $history */
    public function __construct(iterable $history)
    {
        foreach ($history as $event) {
            match ($event['event']) {
                'held' => $this->noteHeld($event),
                'write' => $this->applyWrite($this->tenures[$event['tenure']], $event['at']),
                default => $this->events[$event['event']][] = $event,
            };
        }
        uasort($this->tenures, static fn (Tenure $a, Tenure $b): int => $a->since <=> $b->since);
    }

    /** @return array<string, list<string>> What is wrong, by check. Empty if all is well. */
    public function violations(): array
    {
        return array_filter(array_map(static fn (Generator $found): array => iterator_to_array($found, false), [
            'exclusion' => $this->checkExclusion(),
            'tokens' => $this->checkTokens(),
            'fencing' => $this->checkFencing(),
            'ledger' => $this->checkLedger(),
            'updates' => $this->checkUpdates(),
            'expiries' => $this->checkExpiries(),
            'errors' => $this->checkErrors(),
            'orphans' => $this->checkOrphans(),
            'progress' => $this->checkProgress(),
        ]));
    }

    /** @return array<string, array<string, int>> How much the run gave the checks to look at. */
    public function totals(): array
    {
        $roles = array_map(static fn (Tenure $tenure): string => $tenure->role->value, $this->tenures);
        $kinds = array_column($this->events['update'], 'kind', 'tenure');
        return [
            'faults' => array_count_values(array_column($this->events['fault'], 'name')),
            'tenures' => array_count_values($roles),
            'hand-written tenures' => array_count_values($kinds),
            'their expiries' => array_count_values(array_column($this->events['expiry'], 'kind')),
            'writes' => ['in all' => $this->writes, 'fenced off' => count($this->fencedOff)],
            'transactions' => array_count_values(array_column($this->events['commit'], 'outcome')),
            'exceptions' => array_count_values(array_column($this->events['error'], 'class')),
        ];
    }

    /** @return list<string> Those who have had a turn since then. */
    public function holdersAfter(float $time): array
    {
        $tenures = array_filter($this->tenures, static fn (Tenure $tenure): bool => $tenure->until > $time);
        $updates = array_filter($this->events['update'], static fn (array $update): bool => $update['at'] > $time);
        return array_column([...array_values($tenures), ...$updates], 'who');
    }

    /** @param array<string, mixed> $event */
    private function noteHeld(array $event): void
    {
        ['tenure' => $id, 'role' => $role, 'who' => $who, 'token' => $token, 'asked' => $asked, 'at' => $at] = $event;
        $this->tenures[$id] ??= new Tenure($id, Role::from($role), $who, $token, $at, $asked);
        $this->tenures[$id]->until = $asked;
    }

    /** The fenced resource is the history itself: a write counts unless one with a larger token came before it. */
    private function applyWrite(Tenure $writer, float $at): void
    {
        $this->writes++;
        $latest = $this->fence[$writer->role->path()] ??= $writer;
        if ($writer->token < $latest->token) {
            $this->fencedOff[] = [$writer, $latest, $at];
        } elseif ($writer !== $latest) {
            $this->handovers[] = [$latest, $this->fence[$writer->role->path()] = $writer];
        }
    }

    private function checkExclusion(): Generator
    {
        $open = [];
        foreach ($this->tenures as $tenure) {
            $open = array_filter($open, static fn (Tenure $earlier): bool => !$earlier->mayPrecede($tenure));
            $rivals = array_filter($open, static fn (Tenure $earlier): bool =>
                $earlier->role->conflictsWith($tenure->role) && !$tenure->mayPrecede($earlier));
            if (count($rivals) >= $tenure->role->capacity()) {
                yield "$tenure held together with " . implode(' and ', $rivals);
            }
            $open[] = $tenure;
        }
    }

    /** A smaller token must be able to have come first. A semaphore's holders are in no order. */
    private function checkTokens(): Generator
    {
        $byToken = $this->tenures;
        usort($byToken, static fn (Tenure $a, Tenure $b): int => $a->token <=> $b->token);
        [$lastToEnd, $previous] = [[], null];
        foreach ($byToken as $tenure) {
            if ($tenure->token === $previous?->token) {
                yield "$previous and $tenure have the same token";
            }
            foreach ($tenure->role->capacity() === 1 ? $lastToEnd : [] as $smaller) {
                if ($smaller->role->conflictsWith($tenure->role) && !$smaller->mayPrecede($tenure)) {
                    yield "$smaller held after $tenure";
                }
            }
            if ($tenure->until > ($lastToEnd[$tenure->role->value]->until ?? -INF)) {
                $lastToEnd[$tenure->role->value] = $tenure;
            }
            $previous = $tenure;
        }
    }

    private function checkFencing(): Generator
    {
        foreach ($this->handovers as [$before, $after]) {
            if (!$before->mayPrecede($after)) {
                yield "the stale $after wrote over $before";
            }
        }
        foreach ($this->fencedOff as [$writer, $latest, $at]) {
            if (!$writer->mayPrecede($latest)) {
                yield sprintf("$writer was fenced off at %.3f by $latest, which it outlasted", $at);
            }
        }
    }

    /** Entries are `token-` and a sequence number from the server, so the ledger shows the order of commits. */
    private function checkLedger(): Generator
    {
        $entries = [];
        foreach (array_merge(...array_column($this->events['end'], 'ledger')) as $name) {
            [$token, $number] = array_map('intval', explode('-', $name));
            $entries[$number] = $token;
        }
        ksort($entries);
        $highest = 0;
        foreach ($entries as $token) {
            if ($token <= $highest) {
                yield "token $token committed after token $highest";
            }
            $highest = max($highest, $token);
        }
        $applied = array_flip($entries);
        foreach ($this->events['commit'] as ['token' => $token, 'outcome' => $outcome]) {
            if ($outcome === (isset($applied[$token]) ? 'refused' : 'committed')) {
                yield "the transaction of token $token was reported as $outcome, which the ledger contradicts";
            }
        }
    }

    /**
     * A hand-written lock's holder believes in its lock for as long as its writes succeed. So between its first read
     * and any of its writes, nobody else may have written. The versions give the order in which the server did it.
     */
    private function checkUpdates(): Generator
    {
        $updates = $this->events['update'];
        usort($updates, static fn (array $a, array $b): int => $a['version'] <=> $b['version']);
        $latest = [];
        foreach ($updates as $update) {
            $before = $latest[$update['kind']] ?? $update;
            if ($before['tenure'] !== $update['tenure'] && $before['version'] > $update['read']) {
                yield sprintf(
                    '%s %s read version %d and wrote version %d at %.3f, over version %d of %s %s',
                    ...[$update['who'], $update['tenure'], $update['read'], $update['version'], $update['at']],
                    ...[$before['version'], $before['who'], $before['tenure']],
                );
            }
            $latest[$update['kind']] = $update;
        }
    }

    /** Without an expiry, a run says nothing about a hand-written lock. */
    private function checkExpiries(): Generator
    {
        $contenders = $this->events['calm'][0]['contenders'] ?? [];
        $names = array_map(static fn (string $who): string => explode('@', $who)[0], $contenders);
        $kinds = array_intersect(array_column(Kind::cases(), 'value'), $names);
        foreach (array_diff($kinds, array_column($this->events['expiry'], 'kind')) as $kind) {
            yield "no session of $kind expired";
        }
    }

    private function checkErrors(): Generator
    {
        foreach ($this->events['error'] as $error) {
            if (!in_array($error['class'], isset($error['kind']) ? self::PECL_ERRORS : self::EXPECTED_ERRORS, true)) {
                yield sprintf('%s at %.3f: %s: %s', $error['who'], $error['at'], $error['class'], $error['message']);
            }
        }
    }

    private function checkOrphans(): Generator
    {
        yield from $this->events['end'][0]['orphans'] ?? ['the run did not reach its end'];
    }

    private function checkProgress(): Generator
    {
        $calm = $this->events['calm'][0] ?? null;
        if ($calm === null) {
            yield 'the faults never stopped';
            return;
        }
        foreach (array_diff($calm['contenders'], $this->holdersAfter($calm['at'])) as $who) {
            yield "$who got no turn after the faults had stopped";
        }
    }
}
