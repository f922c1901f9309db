<?php

declare(strict_types=1);

namespace ZkRs\Tests\Protocol;

use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\Proxy;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;
use ZooKeeper\Lock;
use ZookeeperConnectionException;
use ZookeeperLockLostException;
use ZookeeperNoNodeException;

/** A lock's transaction commits only while that lock's node exists. */
final class LockTransactionTest extends TestCase
{
    private Proxy $link;
    private Lock $lock;

    protected function setUp(): void
    {
        parent::setUp();
        $this->link = $this->proxy();
        $this->lock = new Lock($this->connect($this->link->address . $this->root), '/lock');
        $this->lock->acquire();
    }

    public function testHolderCommitsAndSeesOnlyItsOwnSteps(): void
    {
        $results = $this->lock->transaction()->create('/report', 'done')->set('/', 'by the holder')->commit();
        $error = self::thrown(ZookeeperNoNodeException::class, $this->lock->transaction()->delete('/no')->commit(...));

        self::assertSame(['/report', true], $results);
        self::assertSame('/no', $error->getPath());
        self::assertSame('by the holder', $this->observer->get($this->root));
    }

    public function testServerRefusesAHolderThatDoesNotKnowOfItsLossYet(): void
    {
        $transaction = $this->lock->transaction()->set('/', 'stale');

        $this->observer->deleteRecursive("$this->root/lock");

        $error = self::thrown(ZookeeperLockLostException::class, $transaction->commit(...));
        self::assertSame(['/lock', ''], [$error->getPath(), $this->observer->get($this->root)]);
    }

    public function testHolderWhoseSessionExpiredCannotOverwriteItsSuccessor(): void
    {
        $transaction = $this->lock->transaction()->set('/', 'stale');
        $this->link->expireSessions();
        $successor = new Lock($this->connect($this->server->address . $this->root), '/lock');
        $successor->run(static fn (Lock $held) => $held->transaction()->set('/', 'fresh')->commit(), 20.0);
        $this->eventually(fn (): bool => count($this->link->sessions()) === 2, 'a new session');

        self::thrown(ZookeeperLockLostException::class, $transaction->commit(...));

        self::assertSame('fresh', $this->observer->get($this->root));
    }

    public function testTransactionBelongsToOneAcquisition(): void
    {
        $earlier = $this->lock->transaction()->set('/', 'stale');

        $this->lock->release();
        self::thrown(ZookeeperLockLostException::class, fn () => $this->lock->transaction()->set('/', 'x')->commit());
        $this->lock->acquire();

        self::thrown(ZookeeperLockLostException::class, $earlier->commit(...));
        self::assertSame('', $this->observer->get($this->root));
    }

    public function testLostReplyLeavesTheOutcomeUnknownAndTheLockHeld(): void
    {
        $this->link->dropReply(Opcode::MULTI, 'only once');

        $transaction = $this->lock->transaction()->set('/', 'only once');
        $error = self::thrown(ZookeeperConnectionException::class, $transaction->commit(...));

        self::assertTrue($error->isOutcomeUnknown());
        $this->eventually($this->lock->isHeld(...), 'the lease to be confirmed');
        self::assertSame(1, $this->observer->exists($this->root)['version']);
    }

    public function testEphemeralCreateUnderTheLockSurvivesALostReply(): void
    {
        $this->link->dropReply(Opcode::MULTI, '/claim');

        $results = $this->lock->transaction()->create('/claim', '', flags: ZooKeeper::EPHEMERAL)->commit();

        self::assertSame([['/claim'], 1], [$results, $this->link->faults()]);
        self::assertSame($this->link->sessions(), [$this->observer->exists("$this->root/claim")['ephemeralOwner']]);
    }
}
