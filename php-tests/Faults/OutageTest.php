<?php

declare(strict_types=1);

namespace ZkRs\Tests\Faults;

use ZkRs\Tests\Harness\Ensemble;
use ZkRs\Tests\Harness\Ports;
use ZkRs\Tests\Harness\ProcFs;
use ZkRs\Tests\Harness\TestCase;
use ZkRs\Tests\Harness\Wait;
use ZooKeeper;
use ZooKeeper\Lock;
use ZookeeperConnectionException;

/** Servers that die, stay away or come back empty. `make outage-figures` measures the same situations. */
final class OutageTest extends TestCase
{
    public function testNoCallFailsWhenTheLeaderIsKilledUnderLoad(): void
    {
        $ensemble = $this->own(new Ensemble())->start();
        // On a busy machine the election itself can take longer than the default.
        $load = $this->own(new Failover($ensemble, ['connect_timeout' => 20_000]));
        $before = $load->reports();

        $load->killLeader();

        $after = $load->reports();
        self::assertSame(array_column($before, 'session'), array_column($after, 'session'));
        self::assertGreaterThan(0, min(array_column($after, 'reconnects')));
        $load->finish();
        self::assertSame([], $ensemble->leader()->ephemerals());
    }

    public function testDaemonDoesNotSpinWhileAllServersAreDown(): void
    {
        $proxy = $this->proxy();
        $daemon = $this->php(__DIR__ . '/programs/idle-daemon.php', ['host' => self::withTwoDead($proxy->address)]);
        self::assertSame(ZooKeeper::CONNECTED_STATE, $daemon->receive());
        [$start, $used] = [Wait::now(), ProcFs::cpuSeconds($daemon->pid)];

        $proxy->refuse();

        self::assertSame(ZooKeeper::CONNECTING_STATE, $daemon->receive());
        self::assertSame(ZooKeeper::EXPIRED_SESSION_STATE, $daemon->receive());
        self::assertLessThan(0.05 * (Wait::now() - $start), ProcFs::cpuSeconds($daemon->pid) - $used);
        $proxy->heal();
        $this->eventually(static fn () => $daemon->receive() === ZooKeeper::CONNECTED_STATE, 'the reconnect');
    }

    public function testOnlyTheFirstRequestsOfAnOutageWaitForTheConnectTimeout(): void
    {
        $proxy = $this->proxy();
        $host = self::withTwoDead($proxy->address);
        $pool = $this->fpm(1, ['host' => $host, 'options' => ['connect_timeout' => 2000]]);
        $request = static fn (): array => $pool->request(__DIR__ . '/programs/timed-lock-page.php')->json();
        self::assertNull($request()['error']);
        $start = Wait::now();

        $proxy->refuse();

        self::assertSame(ZookeeperConnectionException::class, $request()['error']);
        self::assertGreaterThan(1.9, Wait::now() - $start);
        $later = [$request(), $request(), $request()];
        self::assertSame([ZookeeperConnectionException::class], array_unique(array_column($later, 'error')));
        self::assertLessThan(1.0, min(array_column($later, 'seconds')));
        foreach (explode(',', $host) as $server) {
            self::assertStringContainsString($server, $later[0]['message']);
        }
        $proxy->heal();
        $this->eventually(static fn () => $request()['error'] === null, 'the worker to serve again');
    }

    public function testEmptyServerInPlaceOfTheOldOneGivesANewSession(): void
    {
        $this->iniSet('zookeeper.log_level', 'off');
        $server = $this->useOwnServer();
        $zk = $this->connect(timeoutMs: 1500);
        $zk->create('/alive', 'me', null, ZooKeeper::EPHEMERAL);
        $lock = new Lock($zk, "$this->root/lock");
        $lock->acquire();
        $heard = [];
        $zk->get($this->root, static function (int $type) use (&$heard): void {
            $heard[] = $type;
        });
        // The new server refuses a client that has seen more transactions than it has.
        array_map(static fn (int $change) => $zk->set('/alive', "v$change"), range(1, 200));
        $old = $zk->getSessionId();

        $server->wipe();

        $this->eventuallySame('v200', fn () => $this->observer->get('/alive'));
        self::assertNotSame($old, $zk->getSessionId());
        self::assertSame([$zk->getSessionId() => ['/alive']], $server->ephemerals());
        self::assertFalse($lock->isHeld());
        $lock->release();
        self::assertSame([ZooKeeper::DELETED_EVENT], $this->eventually(static function () use (&$heard) {
            return $heard;
        }, 'the watch to miss its node'));
        self::assertTrue($lock->tryAcquire(10.0));
        $this->eventually(static function () use (&$heard): bool {
            return end($heard) === ZooKeeper::CREATED_EVENT;
        }, 'the watch to see its node again');
    }

    private static function withTwoDead(string $address): string
    {
        return sprintf('%s,127.0.0.1:%d,127.0.0.1:%d', $address, Ports::free(), Ports::free());
    }
}
