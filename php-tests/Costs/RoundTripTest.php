<?php

declare(strict_types=1);

namespace ZkRs\Tests\Costs;

use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\Proxy;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper\Lock;

/** What the common operations cost on the wire, counted at a proxy. */
final class RoundTripTest extends TestCase
{
    /** So long that the keeper confirms no lease while a test counts. */
    private const TIMEOUT_MS = 60_000;

    private Proxy $link;

    protected function setUp(): void
    {
        parent::setUp();
        $this->link = $this->proxy();
    }

    public function testUncontendedLockAndReleaseIsTwoRoundTrips(): void
    {
        $zk = $this->connect($this->link->address, timeoutMs: self::TIMEOUT_MS);
        $zk->exists($this->root);
        $lock = new Lock($zk, $this->root);
        $this->link->resetCounts();

        $lock->acquire();
        self::assertCount(1, $this->observer->getChildren($this->root));
        self::assertTrue($lock->isHeld());
        self::assertGreaterThan(0, $lock->fencingToken());
        self::assertSame(1, $this->link->roundTrips());
        $lock->release();

        self::assertSame([], $this->observer->getChildren($this->root));
        self::assertSame(2, $this->link->roundTrips());
        self::assertSame(3, $this->link->requests(), 'a create, a listing and a delete');
    }

    /** @dataProvider holdersAndWaitersAhead */
    public function testHandoverIsAtMostOneRoundTripAfterTheEvent(int $ahead): void
    {
        $queue = fn (): string
            => $this->observer->create("$this->root/_c_other-lock-", flags: Observer::EPHEMERAL | Observer::SEQUENCE);
        $others = array_map($queue, range(1, $ahead));
        $waiter = $this->php(<<<'PHP'
            $zk = new ZooKeeper($host, null, $timeout);
            say($zk->getSessionId());
            $lock = new ZooKeeper\Lock($zk, $root);
            $lock->acquire();
            say($lock->isHeld());
            hear();
            PHP, ['host' => $this->link->address, 'timeout' => self::TIMEOUT_MS]);
        $session = $waiter->receive();
        $this->eventuallySame([end($others)], fn (): array => $this->server->watches()[$session] ?? []);
        $this->link->resetCounts();

        array_map($this->observer->delete(...), $others);

        self::assertTrue($waiter->receive());
        self::assertLessThanOrEqual(1, $this->link->roundTrips());
    }

    public static function holdersAndWaitersAhead(): array
    {
        return ['next in line' => [1], 'fourth in line' => [3]];
    }

    public function testNewObjectOnAWarmWorkerSendsNothing(): void
    {
        $pool = $this->fpm(1, ['host' => $this->link->address]);
        $page = '$zk = new ZooKeeper($host); say([$zk->getSessionId(), $zk->isConnected()]);';
        [$session] = $pool->request($page)->json();
        $this->link->resetCounts();

        foreach ($pool->requestMany($page, 10) as $response) {
            self::assertSame([$session, true], $response->json());
        }

        self::assertSame([0, 0], [$this->link->connections(), $this->link->requests()]);
    }

    public function testRequestThatTakesALockIsTwoRoundTripsInAll(): void
    {
        $pool = $this->fpm(1, ['host' => $this->link->address, 'timeout' => self::TIMEOUT_MS]);
        $page = 'say((new ZooKeeper\Lock(new ZooKeeper($host, null, $timeout), $root))->run(fn () => "held"));';
        $pool->request($page);
        $this->link->resetCounts();

        foreach ($pool->requestMany($page, 10) as $response) {
            self::assertSame('held', $response->json());
        }

        self::assertSame([0, 20], [$this->link->connections(), $this->link->roundTrips()]);
    }

    public function testGetIsOneRequestAndAHundredReadsAreOneRoundTrip(): void
    {
        $paths = array_map(fn (int $n): string => $this->observer->create("$this->root/$n", "value $n"), range(1, 100));
        $zk = $this->connect($this->link->address, timeoutMs: self::TIMEOUT_MS);
        $zk->exists($this->root);
        $this->link->resetCounts();

        self::assertSame('value 1', $zk->get($paths[0]));
        self::assertSame([Opcode::GET_DATA => 1], $this->link->requestsByOpcode());

        $this->link->resetCounts();
        self::assertSame('value 100', $zk->getMany($paths)[$paths[99]]);
        self::assertSame(1, $this->link->roundTrips());
    }
}
