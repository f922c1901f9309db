<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use ZkRs\Tests\Harness\ProcFs;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;

/** Which objects of a process share a session, and when a session ends. */
final class SessionSharingTest extends TestCase
{
    public function testSameServersInAnyOrderAndAnyChrootShareOneSession(): void
    {
        $servers = [$this->server->address, "localhost:{$this->server->port}"];
        $session = fn (string $host, int $timeoutMs = 10_000, int $persistent = 1): int =>
            $this->connect($host, null, $timeoutMs, ['persistent' => $persistent])->getSessionId();

        $shared = $session("$servers[0],$servers[1]");

        self::assertSame($shared, $session("zk://$servers[1], $servers[0]"));
        self::assertSame($shared, $session("$servers[0],$servers[1]$this->root"));
        self::assertNotSame($shared, $session("$servers[0],$servers[1]", timeoutMs: 11_000));
        self::assertNotSame($shared, $session("$servers[0],$servers[1]", persistent: 0));
        self::assertNotSame($shared, $session($servers[0]));
    }

    public function testCloseOfTheLastObjectEndsTheSessionInTheCli(): void
    {
        $proxy = $this->proxy();
        [$first, $second] = array_map(fn () => $this->connect($proxy->address, options: ['persistent' => 1]), [1, 2]);
        $session = $first->getSessionId();

        $first->close();
        self::assertSame($session, $second->getSessionId());
        self::assertContains($session, $this->server->sessions());

        $second->close();
        self::assertNotContains($session, $this->server->sessions());
    }

    public function testDestructionKeepsTheSessionForTheNextJob(): void
    {
        $child = $this->php('while (hear()) { say((new ZooKeeper($host))->getSessionId()); }');

        $session = $child->ask();

        self::assertSame([$session, $session], [$child->ask(), $child->ask()]);
    }

    public function testSessionOfItsOwnEndsWithTheObject(): void
    {
        $zk = new ZooKeeper($this->server->address, null, 60_000, ['persistent' => 0]);
        $session = $zk->getSessionId();

        unset($zk);

        $this->eventually(fn () => !in_array($session, $this->server->sessions(), true), 'the session to end');
    }

    /** @dataProvider persistence */
    public function testConnectingAgainClosesFirstAndLeaksNothing(int $persistent): void
    {
        $proxy = $this->proxy();
        $child = $this->php(<<<'PHP'
            $zk = new ZooKeeper();
            while (hear()) {
                $zk->connect("$host?persistent=$persistent", null, 60000);
                say(basename($zk->create("$root/node-", '', null, ZooKeeper::EPHEMERAL | ZooKeeper::SEQUENCE)));
            }
            PHP, ['host' => $proxy->address, 'persistent' => $persistent]);
        $footprint = static fn () => [count(ProcFs::descriptors($child->pid)), count(ProcFs::threads($child->pid))];
        $child->ask();
        $before = $footprint();

        for ($connects = 0; $connects < 20; $connects++) {
            $node = $child->ask();
        }

        $this->eventuallySame($before, $footprint);
        self::assertSame([$node], $this->observer->getChildren($this->root));
        self::assertCount(1, array_intersect($proxy->sessions(), $this->server->sessions()));
    }

    public static function persistence(): array
    {
        return ['pooled' => [1], 'of its own' => [0]];
    }

    /** @dataProvider idleLimits */
    public function testOldestUnusedSessionsGoFirst(array $ini, int $kept): void
    {
        $child = $this->php(<<<'PHP'
            $inUse = new ZooKeeper($host, null, 50000);
            $inUse->getSessionId();
            $unused = array_map(fn ($n) => (new ZooKeeper($host, null, 50000 + $n))->getSessionId(), range(1, 20));
            say([$inUse->getSessionId(), ...$unused]);
            hear();
            PHP, ini: $ini);

        $sessions = $child->receive();

        $this->eventuallySame(
            [$sessions[0], ...array_slice($sessions, -$kept)],
            fn () => array_values(array_intersect($sessions, $this->server->sessions())),
        );
        $child->finish();
    }

    public static function idleLimits(): array
    {
        return ['by default' => [[], 16], 'as set' => [['zookeeper.max_idle' => 2], 2]];
    }

    public function testEndOfTheProcessClosesEverySession(): void
    {
        $child = $this->php(<<<'PHP'
            $pooled = new ZooKeeper($host, null, 60000);
            $own = new ZooKeeper($host, null, 60000, ['persistent' => 0]);
            say([$pooled->getSessionId(), $own->getSessionId(), (new ZooKeeper($host, null, 59000))->getSessionId()]);
            PHP);
        $sessions = $child->receive();

        $child->finish();

        self::assertSame([], array_intersect($sessions, $this->server->sessions()));
    }

    public function testSilentServerDoesNotHoldUpTheEndOfTheProcess(): void
    {
        $proxy = $this->proxy();
        $child = $this->php(<<<'PHP'
            foreach (range(1, 5) as $n) {
                $clients[] = $zk = new ZooKeeper($host, null, 50000 + $n);
                $zk->create("$root/$n", '', null, ZooKeeper::EPHEMERAL);
            }
            say('connected');
            hear();
            PHP, ['host' => $proxy->address]);
        $child->receive();
        $proxy->blackHole();

        // One second is promised for all sessions together; the rest is for a busy machine.
        self::assertSame('', $child->finish(timeout: 3.0));
    }

    public function testObjectsThatEndOneByOneShareOneWaitForASilentServer(): void
    {
        $proxy = $this->proxy();
        $child = $this->php(<<<'PHP'
            foreach (range(1, 30) as $n) {
                $clients[] = new ZooKeeper($host, null, 60000);
                end($clients)->create("$root/$n", '', null, ZooKeeper::EPHEMERAL);
            }
            say('connected');
            hear();
            $clients = [];
            say('ended');
            hear();
            PHP, ['host' => $proxy->address]);
        $child->receive();
        $proxy->blackHole();

        // A second for each would outlast the wait for this answer.
        self::assertSame('ended', $child->ask());

        $proxy->heal();
        $this->eventuallySame([], fn () => $this->observer->getChildren($this->root));
    }

    public function testStatsDescribeEachSession(): void
    {
        $proxy = $this->proxy();
        [$zk] = array_map(fn () => $this->connect($proxy->address, null, 9_000, ['persistent' => 1]), [1, 2]);
        $stats = static fn (): array => array_column(ZooKeeper::stats(), null, 'servers')[$proxy->address];
        $zk->create("$this->root/ephemeral", '', null, ZooKeeper::EPHEMERAL);
        $zk->exists("$this->root/a", new EventLog());
        $zk->getChildren($this->root, new EventLog());

        self::assertEquals([
            'servers' => $proxy->address,
            'server' => $proxy->address,
            'state' => ZooKeeper::CONNECTED_STATE,
            'session_id' => $proxy->sessions()[0],
            'timeout' => 9_000,
            'objects' => 2,
            'requests' => $proxy->requests(),
            'reconnects' => 0,
            'expiries' => 0,
            'watches' => 2,
            'ephemerals' => 1,
        ], $stats());

        $proxy->refuse();
        $this->eventuallySame(null, static fn () => $stats()['server']);
        $proxy->heal();
        $this->eventuallySame(1, static fn () => $stats()['reconnects']);
        $this->expire($zk);
        $this->eventuallySame(1, static fn () => $stats()['expiries']);
    }
}
