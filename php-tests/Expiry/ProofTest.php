<?php

declare(strict_types=1);

namespace ZkRs\Tests\Expiry;

use ZkRs\Tests\Core\EventLog;
use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\Opcode;
use ZooKeeper;
use ZookeeperNodeExistsException;
use ZookeeperNoNodeException;

/** A plain node comes back with proof that nobody else has had its path, and not without. */
final class ProofTest extends ExpiryTestCase
{
    public function testRivalsWriteIsNotLostToAHolderThatCameBack(): void
    {
        $this->createNode();
        $balance = (int) $this->zk->get($this->root);

        $this->expireWhile(function (): void {
            $this->rivalTakesTheNode();
            $this->observer->set($this->root, '100');
            $this->observer->delete($this->node);
        });

        $error = self::refused(fn () => $this->zk->set($this->root, (string) ($balance - 30)));
        self::assertSame($this->node, $error->getPath());
        self::assertStringContainsString('came and went', $error->getMessage());
        self::assertSame(['100', []], [$this->observer->get($this->root), $this->rootChildren()]);
        self::assertSame(1, $this->link->requests(Opcode::ANY_CREATE), 'no rival meets a node that must go');
    }

    public function testNeighbourThatCameAndWentCouldHaveBeenARival(): void
    {
        $this->createNode();
        $this->recoverAfter(fn () => $this->comesAndGoes("$this->root/neighbour"));
        self::assertSame([$this->node], $this->session->paths(ZooKeeper::EPHEMERAL_LOST_EVENT));
    }

    public function testNeighboursThatComeAndStayOrOnlyGoDoNotMatter(): void
    {
        $this->observer->create("$this->root/leaving");
        $this->createNode();

        $this->recoverAfter(function (): void {
            $this->observer->delete("$this->root/leaving");
            // More than are read at once.
            array_map(fn (int $n) => $this->observer->create("$this->root/new-$n"), range(1, 600));
        });

        $this->assertBack();
    }

    public function testOwnNodesThatCameAndWentDoNotMatter(): void
    {
        $this->createNode();
        foreach ([0, ZooKeeper::EPHEMERAL, self::QUEUED] as $flags) {
            $this->zk->delete($this->zk->create("$this->root/job", '', null, $flags));
        }
        $this->zk->transaction()->create("$this->root/step", '')->delete("$this->root/step")->commit();

        $this->recoverAfter();

        $this->assertBack();
    }

    public function testNeighboursThatCameAndWentWellBeforeDoNotMatter(): void
    {
        $this->zk->close();
        $this->zk = $this->connect($this->link->address, $this->session, 1500);
        $this->createNode();
        $this->comesAndGoes("$this->root/neighbour");
        $this->link->resetCounts();
        // The first may be the node's own watch, and the second has not been answered before the third is sent.
        $this->eventually(fn () => $this->link->requests(Opcode::EXISTS) >= 3, 'the parent to be read again');

        $this->expireWhile();

        $this->assertBack();
    }

    public function testRivalThatHadThePathBeforeTheCreateDoesNotMatter(): void
    {
        $this->zk->create("$this->root/earlier", '', null, ZooKeeper::EPHEMERAL);
        $this->comesAndGoes($this->node);
        $this->createNode();

        $this->recoverAfter();

        self::assertSame([], $this->session->paths(ZooKeeper::EPHEMERAL_LOST_EVENT));
        self::assertSame($this->zk->getSessionId(), $this->owner());
    }

    public function testCountIsTakenAtNoFurtherRoundTrip(): void
    {
        $this->zk->exists($this->root);
        $this->link->holdReplies(Opcode::EXISTS);
        $creator = $this->php('(new ZooKeeper($host))->create("$root/node", "", null, 1);', [
            'host' => $this->link->address,
        ]);

        $this->eventually($this->owner(...), 'the create to go out while the count is unanswered');

        self::assertSame(1, $this->link->faults());
        $this->link->releaseReplies();
        $creator->finish();
    }

    public function testRivalBetweenTheProofAndTheCreateIsFoundOut(): void
    {
        $this->createNode();
        $this->link->refuse();
        $this->link->expireSessions();
        $this->link->heal();
        $this->link->holdReplies(Opcode::EXISTS);
        $this->link->cut();
        $this->eventually(fn () => $this->link->faults() > 0, 'the proof to be on its way');
        // The proxy has the answer, so the server has given it.
        $this->comesAndGoes($this->node);

        $this->link->releaseReplies();

        self::refused(fn () => $this->zk->exists($this->node));
        $this->eventuallySame([], $this->rootChildren(...));
        self::assertSame([], $this->session->paths(ZooKeeper::EPHEMERAL_RESTORED_EVENT));
    }

    public function testParentThatWasMadeAnewProvesNothing(): void
    {
        $this->createNode();

        $this->expireWhile(function (): void {
            $this->comesAndGoes($this->node);
            $this->observer->delete($this->root);
            $this->observer->create($this->root);
        });

        self::assertStringContainsString('made anew', self::refused($this->write(...))->getMessage());
    }

    public function testNodeThatIsMadeWithItsParentComesBack(): void
    {
        $this->node = "$this->root/parent/node";
        $this->zk->transaction()
            ->create("$this->root/parent", '')
            ->create($this->node, 'ours', flags: ZooKeeper::EPHEMERAL)
            ->commit();
        $this->zk->sync($this->root);

        $this->recoverAfter();

        $this->assertBack();
    }

    /** @dataProvider wipes */
    public function testServersThatReturnEmptyCountFromNothing(string $parent, ?string $cameAndWent): void
    {
        $this->useOwnServer();
        $link = $this->proxy();
        $zk = $this->connect($link->address, $log = new EventLog(), 600);
        $parent && $zk->ensurePath($parent);
        array_map(fn () => $zk->set($this->root, ''), range(1, 50));
        $zk->create("$parent/node", 'ours', null, ZooKeeper::EPHEMERAL);

        $link->refuse();
        $this->server->wipe();
        $this->observer = $this->own(new Observer($this->server->address));
        $cameAndWent && $this->comesAndGoes($cameAndWent);
        $parent && $this->observer->ensurePath($parent);
        $link->heal();

        $fate = $cameAndWent ? ZooKeeper::EPHEMERAL_LOST_EVENT : ZooKeeper::EPHEMERAL_RESTORED_EVENT;
        $log->awaitEvent($fate, "$parent/node");
        self::assertSame($cameAndWent ? false : 'ours', $this->observer->get("$parent/node"));
    }

    public static function wipes(): array
    {
        return [
            'at the top' => ['', null],
            'a rival at the top' => ['', '/node'],
            'under a new parent' => ['/parent', null],
            'under a parent that may be the second' => ['/parent', '/parent'],
        ];
    }

    public function testGetBeforeTheCreateDoesNotBarTheReturn(): void
    {
        self::thrown(ZookeeperNoNodeException::class, fn () => $this->zk->get($this->node));
        $this->createNode();
        $this->recoverAfter();
        $this->assertBack();
    }

    public function testFiftyWorkersUnderOneParentAllComeBack(): void
    {
        // None ends early: for one whose proof is still running, that node would have come and gone.
        $worker = '$zk = new ZooKeeper($host, null, 3000); $zk->create("$root/" . getmypid(), "", null, 1);
            say(1); hear(); $sent = ZooKeeper::stats()[0]["requests"];
            while (ZooKeeper::stats()[0]["requests"] < $sent + 2) { usleep(20000); }
            say($zk->sync("/")); hear(); say($zk->set("$root/" . getmypid(), "back")); hear();';
        $workers = array_map(fn () => $this->php($worker, ['host' => $this->link->address]), range(1, 50));
        array_map(static fn ($worker) => $worker->receive(), $workers);
        // Each reads the parent again by itself, and so learns of those that started after it.
        array_map(static fn ($worker) => $worker->send(true), $workers);
        array_map(static fn ($worker) => $worker->receive(), $workers);

        $this->expireWhile(fn () => self::assertSame([], $this->rootChildren()));

        $this->eventuallySame(50, fn () => count($this->rootChildren()));
        self::assertSame(array_fill(0, 50, true), array_map(static fn ($worker) => $worker->ask(), $workers));
    }

    public function testManyNodesOfOneObjectComeBackInFewRequestsEach(): void
    {
        array_map(fn (int $n) => $this->zk->create("$this->root/$n", '', null, ZooKeeper::EPHEMERAL), range(1, 500));
        $this->link->resetCounts();

        $this->recoverAfter();

        self::assertCount(500, $this->zk->getChildren($this->root));
        self::assertLessThan(1100, $this->link->requests());
    }

    public function testSecondContenderOnTheObjectDoesNotGetTheRestoredNode(): void
    {
        $this->createNode();
        $this->recoverAfter();

        self::thrown(ZookeeperNodeExistsException::class, fn () => $this->createNode('other data'));
        $this->zk->get($this->node);
        self::thrown(ZookeeperNodeExistsException::class, $this->createNode(...));
        $this->assertBack();
    }

    public function testSameDataTakesTheRestoredNodeOverOnce(): void
    {
        $this->createNode();
        $this->recoverAfter();

        self::assertSame($this->node, $this->createNode());

        self::thrown(ZookeeperNodeExistsException::class, $this->createNode(...));
        $this->zk->close();
        self::assertSame([], $this->rootChildren());
    }

    public function testProgramThatCannotKnowOfTheExpiryIsASecondContender(): void
    {
        $this->zk->close();
        $this->zk = $this->sharing();
        $this->createNode();
        $this->recoverAfter();

        self::thrown(ZookeeperNodeExistsException::class, $this->createNode(...));

        $this->zk->getSessionId();
        self::assertSame($this->node, $this->createNode(), 'the id has shown it');
    }

    public function testHolderThatHasGoneOnWithItsWorkCedesItsNodeToNobody(): void
    {
        $this->createNode();
        $this->recoverAfter();
        $this->write();
        self::thrown(ZookeeperNodeExistsException::class, $this->createNode(...));
    }

    public function testLeaderWhoseHeartbeatFailsOnTheNewNodeCanLeadAgain(): void
    {
        $this->zk->close();
        $this->zk = $this->sharing();
        $this->createNode();
        $this->zk->set($this->node, 'ours', 0);
        $this->recoverAfter();

        self::thrown(\ZookeeperBadVersionException::class, fn () => $this->zk->set($this->node, 'ours', 1));

        self::assertSame($this->node, $this->createNode());
    }

    public function testEachNewParentIsReadAFewTimesHoweverManyThereAre(): void
    {
        foreach (range(1, 200) as $n) {
            $transaction = $this->zk->transaction()->create("$this->root/$n", '');
            $transaction->create("$this->root/$n/node", '', flags: ZooKeeper::EPHEMERAL)->commit();
        }
        self::assertLessThan(2000, $this->link->requests(Opcode::EXISTS));
    }

    public function testSessionCallbackTakesTheNodeOverWithNewData(): void
    {
        $this->createNode();
        $this->zk->setWatcher(function (int $type, int $state) use (&$created): void {
            if ($type === ZooKeeper::SESSION_EVENT && $state === ZooKeeper::EXPIRED_SESSION_STATE) {
                $created = $this->createNode('new data');
            }
        });

        $this->recoverAfter();

        self::assertSame([$this->node, 'new data'], [$created, $this->observer->get($this->node)]);
    }

    private function assertBack(): void
    {
        $this->session->awaitEvent(ZooKeeper::EPHEMERAL_RESTORED_EVENT, $this->node);
        self::assertSame($this->zk->getSessionId(), $this->owner());
        self::assertSame('ours', $this->observer->get($this->node));
        self::assertTrue($this->write());
    }
}
