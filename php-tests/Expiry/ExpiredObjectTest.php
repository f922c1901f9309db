<?php

declare(strict_types=1);

namespace ZkRs\Tests\Expiry;

use Fiber;
use ZkRs\Tests\Core\EventLog;
use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\Opcode;
use ZooKeeper;
use ZookeeperNodeExistsException;
use ZookeeperSessionException;

/** An object that has lost a node is expired, as with PECL's extension, until code that knows so goes on. */
final class ExpiredObjectTest extends ExpiryTestCase
{
    public function testWaiterInAHandWrittenQueueDoesNotEnterWithoutItsNode(): void
    {
        $holder = $this->observer->create("$this->root/lock-", flags: Observer::EPHEMERAL | ZooKeeper::SEQUENCE);
        $waiter = $this->php(<<<'PHP'
            $zk = new ZooKeeper($host);
            $own = basename($zk->create("$root/lock-", '', null, ZooKeeper::EPHEMERAL | ZooKeeper::SEQUENCE));
            say('queued');
            try {
                while (array_filter($zk->getChildren($root), fn ($name) => $name < $own)) {
                    usleep(1000);
                }
                say('entered');
            } catch (ZookeeperSessionException) {
                say('told');
            }
            PHP, ['host' => $this->link->address]);
        $waiter->receive();

        $this->expireWhile(fn () => $this->observer->delete($holder));

        self::assertSame('told', $waiter->receive());
    }

    public function testLeaderThatPollsItsStateLearnsOfItsRival(): void
    {
        $this->createNode();

        $this->expireWhile($this->rivalTakesTheNode(...));

        $this->eventually(function (): bool {
            self::assertNotSame(ZooKeeper::CONNECTED_STATE, $state = $this->zk->getState());
            return $state === ZooKeeper::EXPIRED_SESSION_STATE;
        }, 'the verdict');
        self::assertSame([false, false], [$this->zk->isRecoverable(), $this->zk->isConnected()]);
    }

    public function testEveryCallOnNodesThrowsUnsentAndSaysWhyAndTheWayOn(): void
    {
        [$zk, $root] = [$this->zk, $this->root];
        $this->loseNode();
        $this->link->resetCounts();

        $calls = [
            fn () => $zk->get($root),
            fn () => $zk->exists($root, fn () => null),
            fn () => $zk->getChildren($root),
            fn () => $zk->getAcl($root),
            fn () => $zk->getMany([$root]),
            fn () => $zk->getEphemerals(),
            fn () => $zk->countDescendants($root),
            fn () => $zk->sync($root),
            fn () => $zk->getConfig()->get(),
            fn () => $zk->set($root, ''),
            fn () => $zk->setAcl($root, -1, $this->observer->getAcl($root)),
            fn () => $zk->create("$root/lasting", ''),
            fn () => $zk->createWithTtl("$root/lasting", '', 1000),
            fn () => $zk->delete($this->node),
            fn () => $zk->ensurePath($root),
            fn () => $zk->deleteRecursive($root),
            fn () => $zk->transaction()->check($root)->commit(),
        ];
        foreach ($calls as $call) {
            $error = self::refused($call);
            self::assertSame($this->node, $error->getPath());
            self::assertMatchesRegularExpression('~another session has created it.*connect\(\)~', $error->getMessage());
        }
        self::assertSame(0, $this->link->requests());
        $zk->close();
        self::assertSame($this->observer->sessionId(), $this->owner());
    }

    public function testEachWatchIsWokenOnceAndCatchesUpWhenTheObjectGoesOn(): void
    {
        $this->zk->get($this->root, $data = new EventLog());
        $this->zk->exists("$this->root-absent", $absent = new EventLog());
        $this->zk->create("$this->root/second-", '', null, self::QUEUED);
        $this->loseNode();
        $this->observer->set($this->root, 'changed');
        EventLog::settle($this->sharing(), $this->observer, $this->root);

        $woken = [ZooKeeper::SESSION_EVENT, ZooKeeper::EXPIRED_SESSION_STATE, ''];
        self::assertSame([[$woken], [$woken]], [$data->events, $absent->events]);
        self::assertSame([ZooKeeper::EXPIRED_SESSION_STATE], array_slice($this->session->states(), 2));

        self::refused($this->write(...));
        $this->zk->create("$this->root/another", '', null, ZooKeeper::EPHEMERAL);

        $data->awaitEvent(ZooKeeper::CHANGED_EVENT, $this->root);
        self::assertSame([ZooKeeper::CONNECTED_STATE], array_slice($this->session->states(), 3));
        self::assertSame([$woken], $absent->events);
    }

    public function testWatchIsWokenWithoutASessionCallbackToo(): void
    {
        $zk = $this->sharing();
        $zk->create("$this->root/n-", '', null, self::QUEUED);
        $zk->exists($this->root, $log = new EventLog());

        $this->expireWhile();

        $log->awaitState(ZooKeeper::EXPIRED_SESSION_STATE);
        self::assertCount(1, $log->events);
    }

    public function testRecipesThatHoldOrReadGoOnAndLiftNothing(): void
    {
        $other = $this->sharing();
        new ZooKeeper\Watch($this->zk, $this->root, $log = new EventLog());
        $this->loseNode();
        self::refused($this->write(...));

        self::assertTrue((new ZooKeeper\Lock($this->zk, "$this->root/lock"))->tryAcquire());
        ($group = new ZooKeeper\Group($this->zk, "$this->root/group"))->join('me');
        self::assertSame(['me' => ''], $group->members());
        self::assertTrue($other->set($this->root, 'from another object'));
        $log->awaitEvent(ZooKeeper::CHANGED_EVENT, $this->root);
        self::assertSame('from another object', (new ZooKeeper\Cache($this->zk, $this->root))->get($this->root));

        self::refused($this->write(...));
        self::refused(fn () => (new ZooKeeper\Counter($this->zk, "$this->root/counter"))->add());
    }

    public function testConnectGivesACleanObjectThatStillLeavesTheRivalsNodeAlone(): void
    {
        $this->loseNode();

        $this->zk->connect($this->link->address);

        self::assertTrue($this->write());
        self::assertSame('theirs', $this->zk->get($this->node));
        $this->assertCannotChangeTheNode();
    }

    public function testConnectedObjectFindsItsLostPathEmpty(): void
    {
        $this->createNode();
        $this->recoverAfter(fn () => $this->comesAndGoes($this->node));

        $this->zk->connect($this->link->address);

        self::thrown(\ZookeeperNoNodeException::class, fn () => $this->zk->delete($this->node));
        self::assertSame($this->node, $this->createNode());
    }

    public function testCodeThatHasNotBeenToldCannotGoOn(): void
    {
        $this->zk->create("$this->root/a-", '', null, self::QUEUED);
        $this->recoverAfter();
        $create = fn () => $this->zk->create("$this->root/b-", '', null, self::QUEUED);

        self::refused($create);

        self::assertSame([], $this->rootChildren());
        $create();
        self::assertTrue($this->write());
    }

    public function testCreateThatMeetsTheRivalSettlesTheLoss(): void
    {
        $this->loseNode();
        self::refused($this->write(...));

        self::thrown(ZookeeperNodeExistsException::class, $this->createNode(...));

        self::assertSame([true, 'theirs'], [$this->zk->isConnected(), $this->zk->get($this->node)]);
        $this->assertCannotChangeTheNode();
        $this->observer->delete($this->node);
        $this->createNode();
        self::assertTrue($this->zk->delete($this->node));
    }

    public function testObjectGoesOnOnlyWhenEveryLossIsSettled(): void
    {
        $queue = fn (string $prefix) => $this->zk->create("$this->root/$prefix", '', null, self::QUEUED);
        array_map($queue, ['a-', 'a-', 'b-']);
        $this->recoverAfter();

        foreach (['a-', 'b-', 'a-'] as $prefix) {
            self::refused($this->write(...));
            $queue($prefix);
        }

        self::assertCount(3, $this->zk->getChildren($this->root));
    }

    public function testAnotherNodeLetsTheObjectGoOnButNotPastItsLosses(): void
    {
        $this->observer->create("$this->root/queue");
        $place = $this->zk->create("$this->root/queue/n-", '', null, self::QUEUED);
        $this->loseNode();
        self::refused($this->write(...));

        $this->zk->create("$this->root/another", '', null, ZooKeeper::EPHEMERAL);

        self::assertTrue($this->write());
        foreach ([$this->node, $place, "$this->root/queue", "$this->root/queue/n-9"] as $path) {
            self::refused(fn () => $this->zk->exists($path));
            self::refused(fn () => $this->zk->getMany([$this->root, $path]));
        }
        self::refused(fn () => $this->zk->getChildren("$this->root/queue"));
        $this->assertCannotChangeTheNode();
    }

    public function testSessionCallbackThatHearsOfTheLossCanGoOn(): void
    {
        $queue = fn () => $this->zk->create("$this->root/n-", '', null, self::QUEUED);
        $queue();
        $this->zk->setWatcher(static fn (int $type) => $type === ZooKeeper::EPHEMERAL_LOST_EVENT && $queue());

        $this->recoverAfter();

        self::assertCount(1, $this->zk->getChildren($this->root));
    }

    public function testWatchCallbackThatGoesOnDoesNotSpeakForTheScript(): void
    {
        $queue = fn () => $this->zk->create("$this->root/n-", '', null, self::QUEUED);
        $queue();
        $this->zk->exists("$this->root-absent", static function () use ($queue): void {
            self::refused($queue);
            $queue();
        });

        $this->recoverAfter();

        self::assertTrue($this->zk->isConnected());
        self::refused($this->write(...));
        self::assertTrue($this->write());
    }

    public function testEachOtherFiberThatWasUsingTheObjectIsToldOnce(): void
    {
        $this->createNode();
        $tryWrite = function (): bool {
            try {
                return $this->write();
            } catch (ZookeeperSessionException) {
                return false;
            }
        };
        $worker = static fn () => new Fiber(static function () use ($tryWrite): void {
            while (true) {
                Fiber::suspend($tryWrite());
            }
        });
        $holder = $worker();
        $holder->start();
        $this->recoverAfter(fn () => $this->comesAndGoes($this->node));

        self::assertFalse($tryWrite());
        $this->createNode();

        self::assertSame([false, true], [$holder->resume(), $holder->resume()]);
        self::assertTrue($worker()->start());
    }

    public function testDeleteThatThrowsStillLetsGoOfANodeThatCameBack(): void
    {
        $this->observer->create("$this->root/other");
        $kept = $this->zk->create("$this->root/other/lock", '', null, ZooKeeper::EPHEMERAL);
        $this->loseNode();
        self::assertNotFalse($this->observer->exists($kept));

        self::refused(fn () => $this->zk->delete($kept));

        $this->eventuallySame(false, fn () => $this->observer->exists($kept));
    }

    public function testFormerHoldersDeleteDoesNotHideTheNextHoldersLoss(): void
    {
        $former = new Fiber(function (): void {
            $this->createNode();
            Fiber::suspend();
            self::refused(fn () => $this->zk->delete($this->node));
        });
        $former->start();
        $this->recoverAfter(fn () => $this->comesAndGoes($this->node));
        self::refused($this->write(...));
        $this->createNode();
        $former->resume();

        $this->recoverAfter($this->rivalTakesTheNode(...));

        self::refused($this->write(...));
    }

    public function testObjectThatStaysExpiredDoesNotKeepItsOtherLocks(): void
    {
        $this->zk->close();
        $this->zk = $this->connect($this->link->address, $this->session, 2000);
        $this->createNode();
        $this->zk->create("$this->root/n-", '', null, self::QUEUED);

        $this->expireWhile();

        $this->session->awaitEvent(ZooKeeper::EPHEMERAL_LOST_EVENT, $this->node);
        self::assertSame([$this->node], $this->session->paths(ZooKeeper::EPHEMERAL_RESTORED_EVENT));
        $this->eventuallySame([], $this->rootChildren(...));
    }

    /**
     * @testWith [false]
     *           [true]
     */
    public function testPlaceInAQueueOutlastsALongOutageIfTheServerKeepsTheSession(bool $wipes): void
    {
        $this->useOwnServer();
        $zk = $this->connect(watcher: $log = new EventLog(), timeoutMs: 900);
        $place = $zk->create("$this->root/n-", '', null, self::QUEUED);
        $witness = $this->connect(watcher: $given = new EventLog(), timeoutMs: 1200);
        $witness->getSessionId();

        $this->server->stop();
        $given->awaitState(ZooKeeper::EXPIRED_SESSION_STATE);
        $wipes ? $this->server->wipe() : $this->server->start();

        if ($wipes) {
            $log->awaitEvent(ZooKeeper::EPHEMERAL_LOST_EVENT, $place);
        } else {
            self::assertNotFalse($zk->exists($place));
        }
        self::assertSame($wipes, in_array(ZooKeeper::EXPIRED_SESSION_STATE, $log->states(), true));
    }

    public function testInnerReleaseDoesNotHideALossFromTheOuterSection(): void
    {
        $lock = new ZooKeeper\Lock($this->zk, "$this->root/lock");
        $lock->acquire();
        $lock->acquire();
        $this->recoverAfter();

        $lock->release();

        self::assertTrue($lock->isLost());
        self::refused($this->write(...));
        $lock->release();
        self::assertTrue($this->write());
    }

    public function testRunThatLosesItsLockAndTakesItAgainStillThrows(): void
    {
        $work = function (ZooKeeper\Lock $lock): void {
            $this->recoverAfter();
            $lock->release();
            $lock->acquire();
        };
        $lock = new ZooKeeper\Lock($this->zk, "$this->root/lock");

        self::thrown(\ZookeeperLockLostException::class, static fn () => $lock->run($work));

        self::assertSame([], $this->ephemerals());
    }

    public function testLossOnTheSessionForEarlierCredentialsExpiresTheObjectToo(): void
    {
        $this->createNode();
        [$session, $password] = $this->zk->getClientId();
        $this->zk->addAuth('digest', 'user:password');
        self::assertTrue($this->write());
        $this->link->dropRequest(Opcode::SYNC);
        $this->link->refuse();

        $this->server->expire($session, $password);
        $this->rivalTakesTheNode();
        $this->link->heal();

        self::refused($this->write(...));
        self::assertSame(ZooKeeper::EXPIRED_SESSION_STATE, $this->zk->getState());
    }

    public function testLostLockBarsWritesUntilThatLockIsReleased(): void
    {
        [$lost, $other] = array_map(fn ($name) => new ZooKeeper\Lock($this->zk, "$this->root/$name"), ['a', 'b']);
        $lost->acquire();
        $this->recoverAfter();

        $other->acquire();
        $this->createNode();
        self::assertSame('ours', $this->zk->get($this->node));
        self::refused($this->write(...));
        $other->release();
        self::refused($this->write(...));

        $lost->release();
        self::assertTrue($this->write());
    }

    private function loseNode(): void
    {
        $this->createNode();
        $this->recoverAfter($this->rivalTakesTheNode(...));
    }

    private function assertCannotChangeTheNode(): void
    {
        self::refused(fn () => $this->zk->set($this->node, 'ours'));
        self::refused(fn () => $this->zk->setAcl($this->node, -1, $this->observer->getAcl($this->node)));
        self::refused(fn () => $this->zk->delete($this->node));
        self::assertSame('theirs', $this->observer->get($this->node));
    }
}
