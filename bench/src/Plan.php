<?php

declare(strict_types=1);

namespace ZkRs\Bench;

use Generator;
use ZkRs\Bench\Php\Client;
use ZkRs\Bench\Scenario\Calls;
use ZkRs\Bench\Scenario\ColdStart;
use ZkRs\Bench\Scenario\Events;
use ZkRs\Bench\Scenario\Footprint;
use ZkRs\Bench\Scenario\Growth;
use ZkRs\Bench\Scenario\Handover;
use ZkRs\Bench\Scenario\Requests;

/** Every row of the benchmark, in the order of the tables. */
final class Plan
{
    /** Work that is done at two sizes, with the smaller one, the rounds and a title. */
    public const GROWTH = [
        'watches' => [1_000, 11, 'Set %s watches'],
        'ephemerals' => [500, 5, 'Create %s ephemeral nodes, and close'],
        'recovery' => [1_000, 5, 'Recover from an expiry: %s watches, half as many ephemeral nodes'],
        'paths' => [1_000, 15, 'First `getMany` of %s paths'],
        'children' => [5_000, 15, 'First `getChildren` of %s'],
        'cache' => [10_000, 15, 'Load a `Cache` of %s nodes'],
    ];
    /** Many more bring the machine to a halt. */
    private const MOST_POLLING_WAITERS = 16;

    /** @return list<Row> */
    public static function rows(): array
    {
        return [...self::calls(), ...self::waits(), ...self::otherLinks(), ...self::requests(), ...self::alone()];
    }

    /** @return Generator<int, Row> */
    private static function calls(): Generator
    {
        foreach (['get', 'set'] as $verb) {
            foreach (['0' => ['0 B', 0], '1k' => ['1 KiB', 1024], '1m' => ['1 MB', 1_000_000]] as $id => [$size, $n]) {
                yield new Row("$verb-$id", "`$verb`, $size", new Calls($verb, $n));
            }
        }
        yield new Row('exists', '`exists`', new Calls('exists', 0));
        foreach ([10, 50_000] as $n) {
            yield new Row("children-$n", '`getChildren` of ' . number_format($n), new Calls('children', $n));
        }
        foreach ([10, 100, 1_000, 10_000] as $n) {
            $title = '`getMany` of ' . number_format($n);
            yield new Row("many-$n", $title, new Calls('many', $n), 24, group: "many-$n");
            if ($n > Client::SAFE_BATCH) {
                yield new Row("small-$n", "$title, known to be small", new Calls('small', $n), 24, group: "many-$n");
            }
        }
        foreach ([10, 100, 1_000, 10_000] as $n) {
            yield new Row("multi-$n", 'Transaction of ' . number_format($n), new Calls('multi', $n), 24);
        }
        yield new Row('cached', 'Cached read', new Calls('cached', 100));
        yield new Row('cold', 'Connect and first call of a new process', new ColdStart(), 41);
        yield new Row('lock', 'Lock and release', new Calls('lock', 1));
    }

    /** @return Generator<int, Row> */
    private static function waits(): Generator
    {
        foreach ([2 => 80, 16 => 10, 200 => 2] as $n => $turns) {
            yield from self::handovers("handover-$n", "Handover among $n", $n, $turns, Link::Loopback);
        }
        yield new Row('event', 'From a change to its callback', new Events(1, 40));
        yield new Row('events', 'From 2,000 changes to the last callback', new Events(2_000, 3), 9, 8.0);
        yield new Row('events-armed', 'The same, until all are watched again', new Events(2_000, 1, true), 5);
    }

    /** @return Generator<int, Row> */
    private static function handovers(string $id, string $title, int $n, int $turns, Link $link): Generator
    {
        yield new Row($id, $title, new Handover($n, $turns, $link), 11, 4.0, $id);
        if ($n <= self::MOST_POLLING_WAITERS) {
            yield new Row("$id-poll", "$title, polling", new Handover($n, $turns, $link, 'poll'), 11, 4.0, $id);
        }
    }

    /** @return Generator<int, Row> */
    private static function otherLinks(): Generator
    {
        yield new Row('delay-get', '1 ms away: `get`', new Calls('get', 0, Link::Delayed), 7);
        yield new Row('delay-many', '1 ms away: `getMany` of 100', new Calls('many', 100, Link::Delayed), 7);
        yield new Row('delay-lock', '1 ms away: lock and release', new Calls('lock', 1, Link::Delayed), 7);
        yield from self::handovers('delay-handover', '1 ms away: handover among 16', 16, 8, Link::Delayed);
        yield new Row('tls-get-1k', 'TLS: `get`, 1 KiB', new Calls('get', 1024, Link::Tls));
        yield new Row('tls-get-1m', 'TLS: `get`, 1 MB', new Calls('get', 1_000_000, Link::Tls));
        yield new Row('tls-lock', 'TLS: lock and release', new Calls('lock', 1, Link::Tls));
    }

    /** @return Generator<int, Row> */
    private static function requests(): Generator
    {
        [$zkRs, $pecl, $floor] = [Contender::ZkRs, Contender::Pecl, Contender::Floor];
        yield new Row('fpm-locks', 'FPM: a lock per request, 1,000 keys', new Requests('locks'), 9, INF);
        yield new Row('fpm-lock', 'FPM: a lock per request, one key', new Requests('lock'), 3);
        yield new Row('fpm-get', 'FPM: a `get` per request', new Requests('get'), 3);
        yield new Row('fpm-get-1m', 'FPM: a `get` of 1 MB', new Requests('get', n: 1_000_000), 3);
        yield new Row('fpm-set', 'FPM: a `set` of 1 KiB', new Requests('set', n: 1024), 3);
        yield new Row('fpm-children', 'FPM: `getChildren` of 1,000', new Requests('children', n: 1_000), 3);
        yield new Row('fpm-many', 'FPM: `getMany` of 100', new Requests('many', [$zkRs, $pecl], n: 100), 3);
        yield new Row('fpm-multi', 'FPM: a transaction of 100', new Requests('multi', [$zkRs], n: 100), 3);
        yield new Row('fpm-delay', 'FPM, 1 ms away: a lock, 1,000 keys', new Requests('locks', link: Link::Delayed), 3);
        yield new Row('tls-fpm', 'FPM, TLS: a lock, 1,000 keys', new Requests('locks', [$zkRs], Link::Tls), 3);
        yield new Row('fpm-cached', 'FPM: a cached read per request', new Requests('cached', [$zkRs]), 3);
        yield new Row('fpm-session', 'FPM: a PHP session per request', new Requests('session', [$zkRs, $pecl]), 3);
        yield new Row('fpm-nothing', 'FPM: no use of ZooKeeper', new Requests('nothing', [$zkRs, $floor]), 7, INF);
    }

    /** @return Generator<int, Row> */
    private static function alone(): Generator
    {
        foreach (self::GROWTH as $work => [$small, $rounds, $title]) {
            foreach ([$small, 10 * $small] as $n) {
                $growth = new Growth($work, $n);
                yield new Row("grow-$work-$n", sprintf($title, number_format($n)), $growth, $rounds, INF, "grow-$work");
            }
        }
        yield new Row('grow-single-reads', 'Read 10,000 nodes one by one', new Growth('single-reads', 10_000), 5);
        yield new Row('footprint', 'What a connected FPM worker adds', new Footprint(), 3);
    }
}
