<?php

declare(strict_types=1);

namespace ZkRs\Bench;

use Generator;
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
    /** Work that is done at two sizes, with the smaller one and a title. */
    public const GROWTH = [
        'watches' => [1_000, 'Set %s watches'],
        'ephemerals' => [500, 'Create %s ephemeral nodes, and close'],
        'recovery' => [1_000, 'Recover from an expiry: %s watches, half as many ephemeral nodes'],
        'paths' => [1_000, 'First `getMany` of %s paths'],
        'children' => [5_000, 'First `getChildren` of %s'],
        'cache' => [10_000, 'Load a `Cache` of %s nodes'],
    ];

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
        foreach (['many' => '`getMany` of %s', 'multi' => 'Transaction of %s'] as $verb => $title) {
            foreach ([10, 100, 1_000, 10_000] as $n) {
                yield new Row("$verb-$n", sprintf($title, number_format($n)), new Calls($verb, $n));
            }
        }
        yield new Row('cached', 'Cached read', new Calls('cached', 100));
        yield new Row('cold', 'Connect and first call of a new process', new ColdStart(), 9);
        yield new Row('lock', 'Lock and release', new Calls('lock', 1));
    }

    /** @return Generator<int, Row> */
    private static function waits(): Generator
    {
        foreach ([2 => 80, 16 => 10, 200 => 2] as $waiters => $turns) {
            yield new Row("handover-$waiters", "Handover among $waiters", new Handover($waiters, $turns), 7);
        }
        yield new Row('event', 'From a change to its callback', new Events(1, 40));
        yield new Row('events', 'From 2,000 changes to the last callback', new Events(2_000, 1), 9);
        yield new Row('events-armed', 'The same, until all are watched again', new Events(2_000, 1, true), 5);
    }

    /** @return Generator<int, Row> */
    private static function otherLinks(): Generator
    {
        yield new Row('delay-get', '1 ms away: `get`', new Calls('get', 0, Link::Delayed), 7);
        yield new Row('delay-many', '1 ms away: `getMany` of 100', new Calls('many', 100, Link::Delayed), 7);
        yield new Row('delay-lock', '1 ms away: lock and release', new Calls('lock', 1, Link::Delayed), 7);
        yield new Row('delay-handover', '1 ms away: handover among 16', new Handover(16, 3, Link::Delayed), 5);
        yield new Row('tls-get-1k', 'TLS: `get`, 1 KiB', new Calls('get', 1024, Link::Tls));
        yield new Row('tls-get-1m', 'TLS: `get`, 1 MB', new Calls('get', 1_000_000, Link::Tls));
        yield new Row('tls-lock', 'TLS: lock and release', new Calls('lock', 1, Link::Tls));
    }

    /** @return Generator<int, Row> */
    private static function requests(): Generator
    {
        [$zkRs, $pecl, $floor] = [Contender::ZkRs, Contender::Pecl, Contender::Floor];
        yield new Row('fpm-locks', 'FPM: a lock per request, 1,000 keys', new Requests('locks'), 5, INF);
        yield new Row('fpm-lock', 'FPM: a lock per request, one key', new Requests('lock'), 3);
        yield new Row('fpm-get', 'FPM: a `get` per request', new Requests('get'), 3);
        yield new Row('fpm-cached', 'FPM: a cached read per request', new Requests('cached', [$zkRs]), 3);
        yield new Row('fpm-session', 'FPM: a PHP session per request', new Requests('session', [$zkRs, $pecl]), 3);
        yield new Row('fpm-nothing', 'FPM: no use of ZooKeeper', new Requests('nothing', [$zkRs, $floor]), 7, INF);
    }

    /** @return Generator<int, Row> */
    private static function alone(): Generator
    {
        foreach (self::GROWTH as $work => [$small, $title]) {
            foreach ([$small, 10 * $small] as $n) {
                yield new Row("grow-$work-$n", sprintf($title, number_format($n)), new Growth($work, $n), 5, INF);
            }
        }
        yield new Row('grow-single-reads', 'Read 10,000 nodes one by one', new Growth('single-reads', 10_000), 5);
        yield new Row('footprint', 'What a connected FPM worker adds', new Footprint(), 3);
    }
}
