<?php

declare(strict_types=1);

namespace ZkRs\Tests\Protocol;

use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;
use ZookeeperNoNodeException;

/** The questions that PECL's extension cannot ask. */
final class QueryTest extends TestCase
{
    public function testSyncReachesTheServerAndSurvivesALostReply(): void
    {
        $proxy = $this->proxy();
        $zk = $this->connect($proxy->address);
        $proxy->dropReply(Opcode::SYNC, $this->root);

        $zk->sync($this->root);

        // The call, the one with which every reconnect starts, and the call again.
        self::assertSame([1, 3], [$proxy->faults(), $proxy->requests(Opcode::SYNC)]);
    }

    public function testEphemeralsAreThoseOfTheSessionUnderAPrefix(): void
    {
        $zk = $this->connect();
        $this->observer->create("$this->root/job-foreign", flags: Observer::EPHEMERAL);
        $zk->create("$this->root/job-persistent", '');
        $job = $zk->create("$this->root/job-1", '', null, ZooKeeper::EPHEMERAL);
        $other = $zk->create("$this->root/other", '', null, ZooKeeper::EPHEMERAL);

        self::assertEqualsCanonicalizing([$job, $other], $zk->getEphemerals());
        self::assertSame([$job], $zk->getEphemerals("$this->root/job"));
    }

    public function testDescendantsAreCountedAtEveryDepth(): void
    {
        $zk = $this->connect();
        $this->observer->ensurePath("$this->root/a/b/c");
        $this->observer->create("$this->root/d");

        self::assertSame([4, 0], [$zk->countDescendants($this->root), $zk->countDescendants("$this->root/d")]);
        self::thrown(ZookeeperNoNodeException::class, fn () => $zk->countDescendants("$this->root/missing"));
    }

    public function testWhoAmIListsTheIdentitiesOfTheConnection(): void
    {
        $zk = $this->connect();
        $address = ['scheme' => 'ip', 'id' => '127.0.0.1'];
        self::assertSame([$address], $zk->whoAmI());

        $zk->addAuth('digest', 'app:secret');

        self::assertEqualsCanonicalizing([$address, ['scheme' => 'digest', 'id' => 'app']], $zk->whoAmI());
    }
}
