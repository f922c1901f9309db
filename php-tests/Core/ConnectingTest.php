<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\Ports;
use ZkRs\Tests\Harness\Server;
use ZkRs\Tests\Harness\TestCase;
use ZkRs\Tests\Harness\Wait;
use ZooKeeper;
use ZookeeperConnectionException;

/** Reaching a server, and failing in bounded time when there is none. */
final class ConnectingTest extends TestCase
{
    public function testConstructorDoesNotWaitAndTheConnectionComesByItself(): void
    {
        $proxy = $this->proxy();
        $proxy->blackHole();

        $zk = $this->connect($proxy->address);

        self::assertNotSame(ZooKeeper::CONNECTED_STATE, $zk->getState());
        self::assertFalse($zk->isConnected());
        self::assertSame([0, ''], $zk->getClientId());
        $proxy->heal();
        $this->eventuallySame(ZooKeeper::CONNECTED_STATE, $zk->getState(...));
        self::assertTrue($zk->isConnected());
        self::assertSame($zk->getSessionId(), $zk->getClientId()[0]);
        self::assertSame('10000', $this->server->connections()[$zk->getSessionId()]['to']);
    }

    public function testDeadEntryFailsNoFirstCallOfTwentyFreshProcesses(): void
    {
        $this->observer->set($this->root, 'answered');
        $host = '127.0.0.1:' . Ports::free() . ",{$this->server->address}";

        for ($process = 0; $process < 20; $process++) {
            $child = $this->php('say((new ZooKeeper($host))->get($root));', ['host' => $host]);
            self::assertSame('answered', $child->receive());
            $child->finish();
        }
    }

    public function testBlackHoledAndUnresolvableEntriesFailNoCall(): void
    {
        $this->observer->set($this->root, 'answered');
        $silent = $this->proxy();
        $silent->blackHole();
        // Too long for a DNS label, so the resolver fails without asking anyone.
        $unresolvable = str_repeat('x', 70) . '.invalid';

        // The session timeout is long, so that a share of it per server would outlast connect_timeout.
        $child = $this->php(
            'ZooKeeper::setDeterministicConnOrder(true); say((new ZooKeeper($host, null, 40000))->get($root));',
            ['host' => "$silent->address,$unresolvable,{$this->server->address}"],
        );

        self::assertSame('answered', $child->receive());
        self::assertGreaterThan(0, $silent->connections());
    }

    public function testOneSlowHandshakeDoesNotLetABlackHoledEntryFailALaterCall(): void
    {
        $this->observer->set($this->root, 'answered');
        [$silent, $slow] = [$this->proxy(), $this->proxy()];
        $silent->blackHole();
        $slow->delay(0.75);
        // Twice that handshake is longer than a call waits.
        $zk = $this->connect("$slow->address,$silent->address", null, 30_000, ['connect_timeout' => 2800]);
        $this->eventually($zk->isConnected(...), 'the slow handshake');
        $slow->heal();

        $slow->cut();

        self::assertSame('answered', $zk->get($this->root));
    }

    public function testCallMovesToAnotherServerWhenItsOwnGoes(): void
    {
        $proxies = [$this->proxy(), $this->proxy()];
        $zk = $this->connect("{$proxies[0]->address},{$proxies[1]->address}");
        $zk->create("$this->root/mine", 'kept', null, ZooKeeper::EPHEMERAL);
        $session = $zk->getSessionId();
        $inUse = $proxies[0]->requests(Opcode::ANY_CREATE) === 1 ? $proxies[0] : $proxies[1];

        $inUse->refuse();

        self::assertSame('kept', $zk->get("$this->root/mine"));
        self::assertSame($session, $zk->getSessionId());
    }

    public function testCallWaitsOutAShortOutage(): void
    {
        $proxy = $this->proxy();
        $proxy->refuse();
        $this->observer->set($this->root, 'answered');
        $child = $this->php('$zk = new ZooKeeper($host); say("calling"); say($zk->get($root));', [
            'host' => $proxy->address,
        ]);
        $child->receive();
        self::assertNull($child->pollLine(0.3));

        $proxy->heal();

        self::assertSame('answered', $child->receive());
    }

    public function testFirstCallWaitsForTheConnectTimeoutAndLaterOnesOnlyBriefly(): void
    {
        $dead = ['127.0.0.1:' . Ports::free(), '127.0.0.1:' . Ports::free()];
        $start = Wait::now();
        $zk = $this->connect(implode(',', $dead), options: ['connect_timeout' => 1500]);

        $error = self::thrown(ZookeeperConnectionException::class, fn () => $zk->get($this->root));
        $first = Wait::now() - $start;
        self::thrown(ZookeeperConnectionException::class, fn () => $zk->get($this->root));
        $second = Wait::now() - $start - $first;

        self::assertEqualsWithDelta(2.9, $first, 1.45, 'the first call waits 1.5 s, not the default 5 s');
        self::assertEqualsWithDelta(0.8, $second, 0.6, 'a later call waits 250 ms');
        self::assertSame(ZooKeeper::CONNECTIONLOSS, $error->getCode());
        self::assertFalse($error->isOutcomeUnknown());
        foreach ($dead as $server) {
            self::assertMatchesRegularExpression("/$server.{0,40}refused/i", $error->getMessage());
        }
    }

    public function testServerThatClosesWithoutAWordGetsItsLimitNamed(): void
    {
        $this->useOwnServer(new Server(['maxClientCnxns' => 2]));
        $this->connect()->getSessionId();
        $zk = $this->connect(options: ['connect_timeout' => 500]);

        $error = self::thrown(ZookeeperConnectionException::class, fn () => $zk->get($this->root));

        self::assertStringContainsString('maxClientCnxns', $error->getMessage());
    }

    public function testListThatSymfonysLockStoreMakesOfSeveralServersConnects(): void
    {
        // What it makes of zookeeper://<the server>,127.0.0.1:<a dead port>.
        $dead = Ports::free();
        $zk = $this->connect("{$this->server->address}:$dead,127.0.0.1:$dead");

        self::assertContains($zk->getSessionId(), $this->server->sessions());
    }

    public function testSilentLinkIsNoticedWithoutACall(): void
    {
        $proxy = $this->proxy();
        $zk = $this->connect($proxy->address, $log = new EventLog(), 1500);
        $log->awaitState(ZooKeeper::CONNECTED_STATE);

        $proxy->blackHole();

        $log->awaitState(ZooKeeper::CONNECTING_STATE);
        self::assertFalse($zk->isConnected());
        $proxy->heal();
        $this->eventually($zk->isConnected(...), 'the connection to return');
    }

    public function testSessionCallbackHearsOfEachDisconnectAndReconnect(): void
    {
        $proxy = $this->proxy();
        $zk = $this->connect($proxy->address, $log = new EventLog());
        $session = $zk->getSessionId();

        $proxy->cut();

        $this->eventuallySame(
            [ZooKeeper::CONNECTED_STATE, ZooKeeper::CONNECTING_STATE, ZooKeeper::CONNECTED_STATE],
            $log->states(...),
        );
        self::assertSame($session, $zk->getSessionId());
    }
}
