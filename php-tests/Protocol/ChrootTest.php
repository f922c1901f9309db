<?php

declare(strict_types=1);

namespace ZkRs\Tests\Protocol;

use ZkRs\Tests\Core\EventLog;
use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;
use ZooKeeper\Lock;
use ZookeeperNoNodeException;

/** Under a chroot, every path that a program gives or gets is relative to it. */
final class ChrootTest extends TestCase
{
    private string $top;
    private EventLog $log;
    private ZooKeeper $zk;

    protected function setUp(): void
    {
        parent::setUp();
        $this->top = $this->observer->create("$this->root/app", 'top');
        $this->zk = $this->connect($this->server->address . $this->top, $this->log = new EventLog());
    }

    protected function assertPostConditions(): void
    {
        self::assertSame(['app'], $this->observer->getChildren($this->root), 'nothing appears beside the chroot');
    }

    public function testEveryWriteLandsInside(): void
    {
        $acl = [['perms' => 27, 'scheme' => 'world', 'id' => 'anyone']];

        self::assertSame('/0000000000', $this->zk->create('/', '', null, ZooKeeper::SEQUENCE));
        self::assertSame('/node', $this->zk->create('/node', ''));
        self::assertSame('/box', $this->zk->create('/box', '', null, ZooKeeper::CONTAINER));
        self::assertSame('/timed', $this->zk->createWithTtl('/timed', '', 3_600_000));
        $this->zk->set('/', 'changed');
        $this->zk->setAcl('/node', -1, $acl);
        $this->zk->ensurePath('/tree/kept');
        $this->zk->ensurePath('/tree/cut/leaf');
        $this->zk->deleteRecursive('/tree/cut');
        $this->zk->delete('/box');

        self::assertSame(['0000000000', 'node', 'timed', 'tree'], $this->observer->getChildren($this->top));
        self::assertSame(['kept'], $this->observer->getChildren("$this->top/tree"));
        self::assertSame('changed', $this->observer->get($this->top));
        self::assertSame($acl, $this->observer->getAcl("$this->top/node"));
    }

    public function testEveryReadLooksInside(): void
    {
        $this->observer->create("$this->top/node", 'inside');
        $this->zk->sync('/node');

        self::assertSame(['top', 'inside'], [$this->zk->get('/'), $this->zk->get('/node')]);
        self::assertSame(['node'], $this->zk->getChildren('/'));
        self::assertEquals($this->observer->exists("$this->top/node"), $this->zk->exists('/node'));
        self::assertEquals($this->observer->exists($this->top), $this->zk->getAcl('/')[0]);
        self::assertSame(1, $this->zk->countDescendants('/'));
        self::assertSame(
            ['/' => 'top', '/node' => 'inside', '/zookeeper' => false],
            $this->zk->getMany(['/', '/node', '/zookeeper']),
        );
    }

    public function testPathThatRepeatsTheChrootIsStrippedOnce(): void
    {
        $this->zk->ensurePath($this->top);

        self::assertSame("$this->top/a", $this->zk->create("$this->top/a", 'nested'));
        self::assertSame('nested', $this->observer->get("$this->top$this->top/a"));
    }

    public function testTransactionsAndLocksSpeakInInnerPaths(): void
    {
        $lock = new Lock($this->zk, '/lock', 'me');
        $lock->acquire();

        $results = $lock->transaction()
            ->check('/')
            ->create('/', '', flags: ZooKeeper::SEQUENCE)
            ->create('/a', '')
            ->set('/a', 'x')
            ->delete('/a')
            ->commit();
        $failing = $this->zk->transaction()->check('/')->delete('/a');
        $error = self::thrown(ZookeeperNoNodeException::class, $failing->commit(...));

        self::assertSame([true, '/0000000001', '/a', true, true], $results);
        self::assertSame('no node: /a', $error->getMessage());
        self::assertSame(['me'], $lock->contenders());
        self::assertSame(['0000000001', 'lock'], $this->observer->getChildren($this->top));
    }

    public function testEphemeralsOfTheSameSessionOutsideAreNotListed(): void
    {
        $inside = $this->connect($this->server->address . $this->top, options: ['persistent' => 1]);
        $outside = $this->connect(options: ['persistent' => 1]);
        $lookalike = $outside->create("$this->top-lookalike", '', null, ZooKeeper::EPHEMERAL);
        $inside->create('/mine', '', null, ZooKeeper::EPHEMERAL);

        self::assertSame($outside->getSessionId(), $inside->getSessionId());
        self::assertSame([['/mine'], ['/mine']], [$inside->getEphemerals(), $inside->getEphemerals('/m')]);
        $outside->delete($lookalike);
    }

    public function testEveryNodeEventHasTheInnerPath(): void
    {
        $this->zk->exists('/node', $node = new EventLog());
        $this->zk->get('/', $data = new EventLog());
        $this->zk->getChildren('/', $children = new EventLog());

        $this->observer->create("$this->top/node");
        $node->awaitEvent(ZooKeeper::CREATED_EVENT, '/node');
        $children->awaitEvent(ZooKeeper::CHILD_EVENT, '/');
        $this->observer->set("$this->top/node", 'x');
        $node->awaitEvent(ZooKeeper::CHANGED_EVENT, '/node');
        $this->observer->set($this->top, 'x');
        $data->awaitEvent(ZooKeeper::CHANGED_EVENT, '/');
        $this->zk->unwatch('/');
        $this->observer->set($this->top, 'unheard');
        $this->observer->delete("$this->top/node");
        $node->awaitEvent(ZooKeeper::DELETED_EVENT, '/node');

        self::assertSame([3, 1, 1], [count($node->events), count($data->events), count($children->events)]);
    }

    public function testSubtreeWatchHasInnerPaths(): void
    {
        $watch = new ZooKeeper\Watch($this->zk, '/', $log = new EventLog(), recursive: true);

        $this->observer->ensurePath("$this->top/a/b");

        $this->eventuallySame(['/a', '/a/b'], static fn (): array => $log->paths(ZooKeeper::CREATED_EVENT));
        $watch->cancel();
    }

    public function testRecoveryFromAnExpiryStaysInside(): void
    {
        $this->zk->create('/back', '', null, ZooKeeper::EPHEMERAL);
        $place = $this->zk->create('/place-', '', null, ZooKeeper::EPHEMERAL | ZooKeeper::SEQUENCE);
        $this->zk->get('/', $watcher = new EventLog());

        $this->expire($this->zk);
        $this->observer->set($this->top, 'changed');

        $this->log->awaitEvent(ZooKeeper::EPHEMERAL_RESTORED_EVENT, '/back');
        $this->log->awaitEvent(ZooKeeper::EPHEMERAL_LOST_EVENT, $place);
        self::assertSame(['back'], $this->observer->getChildren($this->top));
        $error = self::thrown(\ZookeeperSessionException::class, fn () => $this->zk->get('/'));
        self::assertSame($place, $error->getPath());
        $this->zk->create('/place-', '', null, ZooKeeper::EPHEMERAL | ZooKeeper::SEQUENCE);
        $watcher->awaitEvent(ZooKeeper::CHANGED_EVENT, '/');
    }

    public function testLostSequentialCreateAtTheTopIsFoundAgain(): void
    {
        $proxy = $this->proxy();
        $zk = $this->connect($proxy->address . $this->top);
        $proxy->dropReply(Opcode::ANY_CREATE);

        self::assertSame('/0000000000', $zk->create('/', '', null, ZooKeeper::EPHEMERAL | ZooKeeper::SEQUENCE));
        self::assertSame([['0000000000'], 1], [$this->observer->getChildren($this->top), $proxy->faults()]);
    }
}
