<?php

declare(strict_types=1);

namespace ZkRs\Tests\Protocol;

use ZkRs\Tests\Core\EventLog;
use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\Proxy;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;
use ZookeeperConnectionException;
use ZookeeperNoNodeException;
use ZookeeperSessionException;

/** Ephemeral nodes that a transaction makes, changes or deletes are owned, restored and resolved like any other. */
final class EphemeralTransactionTest extends TestCase
{
    private const NUMBERED = ZooKeeper::EPHEMERAL | ZooKeeper::SEQUENCE;

    private Proxy $link;
    private EventLog $log;
    private ZooKeeper $zk;

    protected function setUp(): void
    {
        parent::setUp();
        $this->link = $this->proxy();
        $this->zk = $this->connect($this->link->address . $this->root, $this->log = new EventLog());
    }

    public function testNodesEndWithTheRequestThoughTheSessionLivesOn(): void
    {
        $session = $this->fpm()->request(<<<'PHP'
            $zk = new ZooKeeper($host . $root);
            $zk->transaction()
                ->create('/kept', '')
                ->create('/plain', '', flags: ZooKeeper::EPHEMERAL)
                ->create('/n-', '', flags: ZooKeeper::EPHEMERAL | ZooKeeper::SEQUENCE)
                ->commit();
            say($zk->getSessionId());
            PHP)->json();

        $this->eventuallySame(['kept'], fn (): array => $this->observer->getChildren($this->root));
        self::assertArrayHasKey($session, $this->server->connections());
    }

    public function testExpiryRestoresWhatTransactionsLeftAndNothingElse(): void
    {
        $this->zk->create('/deleted', '', null, ZooKeeper::EPHEMERAL);
        $this->zk->transaction()
            ->create('/restored', 'first', flags: ZooKeeper::EPHEMERAL)
            ->create('/fleeting', '', flags: ZooKeeper::EPHEMERAL)
            ->delete('/fleeting')
            ->commit();
        $this->zk->transaction()->set('/restored', 'latest')->delete('/deleted')->commit();
        $failing = $this->zk->transaction()->create('/undone', '', flags: ZooKeeper::EPHEMERAL)->check('/missing');
        self::thrown(ZookeeperNoNodeException::class, $failing->commit(...));

        $this->expire($this->zk);
        $this->log->awaitEvent(ZooKeeper::EPHEMERAL_RESTORED_EVENT, '/restored');

        self::assertSame(['restored'], $this->zk->getChildren('/'));
        self::assertSame('latest', $this->observer->get("$this->root/restored"));
    }

    public function testLoserCannotTouchItsRivalsNodeThroughATransaction(): void
    {
        $this->zk->transaction()->create('/leader', 'ours', flags: ZooKeeper::EPHEMERAL)->set('/', '')->commit();
        $this->link->refuse();
        $this->link->expireSessions();
        $this->observer->create("$this->root/leader", 'theirs', flags: Observer::EPHEMERAL);
        $this->link->heal();
        $this->log->awaitEvent(ZooKeeper::EPHEMERAL_LOST_EVENT, '/leader');

        self::thrown(ZookeeperSessionException::class, $this->zk->transaction()->create('/work', '')->commit(...));
        $this->zk->create('/other', '', null, ZooKeeper::EPHEMERAL);
        self::thrown(ZookeeperSessionException::class, $this->zk->transaction()->delete('/leader')->commit(...));
        self::thrown(ZookeeperSessionException::class, $this->zk->transaction()->set('/leader', '')->commit(...));

        self::assertSame(['leader', 'other'], $this->observer->getChildren($this->root));
        self::assertSame('theirs', $this->observer->get("$this->root/leader"));
    }

    /**
     * @testWith ["dropReply"]
     *           ["dropRequest"]
     */
    public function testCreatesHappenExactlyOnceThoughTheConnectionBreaks(string $fault): void
    {
        $this->link->$fault(Opcode::MULTI);

        $results = $this->zk->transaction()
            ->create('/n-', 'a', flags: self::NUMBERED)
            ->create('/n-', 'b', flags: self::NUMBERED)
            ->create('/plain', '', flags: ZooKeeper::EPHEMERAL)
            ->commit();

        self::assertSame(1, $this->link->faults());
        self::assertSame(['/n-0000000000', '/n-0000000001', '/plain'], $results);
        self::assertSame(['n-0000000000', 'n-0000000001', 'plain'], $this->observer->getChildren($this->root));
    }

    public function testEphemeralNodeProvesThatItsWholeTransactionHappened(): void
    {
        $this->link->dropReply(Opcode::MULTI);

        $results = $this->zk->transaction()->create('/a', '', flags: ZooKeeper::EPHEMERAL)->set('/', 'once')->commit();

        self::assertSame([['/a', true], 1], [$results, $this->link->faults()]);
        self::assertSame(1, $this->observer->exists($this->root)['version']);
    }

    public function testNodeOfAnUnresolvedTransactionIsRemovedOnReconnect(): void
    {
        $zk = $this->connect($this->link->address . $this->root, options: ['connect_timeout' => 300]);
        $this->eventually($zk->isConnected(...), 'the connection');
        $this->link->dropReply(Opcode::MULTI, thenRefuse: true);

        $transaction = $zk->transaction()->create('/a', '', flags: ZooKeeper::EPHEMERAL)->create('/kept', '');
        $error = self::thrown(ZookeeperConnectionException::class, $transaction->commit(...));
        self::assertTrue($error->isOutcomeUnknown());
        self::assertSame(['a', 'kept'], $this->observer->getChildren($this->root));
        $this->link->heal();

        $this->eventuallySame(['kept'], fn (): array => $this->observer->getChildren($this->root));
    }

    public function testDeleteWhoseReplyWasLostIsNotUndoneByAnExpiry(): void
    {
        $this->zk->create('/deleted', '', null, ZooKeeper::EPHEMERAL);
        $this->zk->create('/restored', '', null, ZooKeeper::EPHEMERAL);
        $this->link->dropReply(Opcode::MULTI);
        $transaction = $this->zk->transaction()->delete('/deleted')->set('/', '');
        self::thrown(ZookeeperConnectionException::class, $transaction->commit(...));

        $this->expire($this->zk);
        $this->log->awaitEvent(ZooKeeper::EPHEMERAL_RESTORED_EVENT, '/restored');

        self::assertSame(['restored'], $this->zk->getChildren('/'));
    }
}
