<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use WeakReference;
use ZkRs\Tests\Harness\ProcFs;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;
use ZooKeeper\Lock;

/** Nodes, locks and watches belong to the object that made them, not to the session that it shares. */
final class OwnershipTest extends TestCase
{
    public function testCloseEndsOnlyWhatThatObjectMade(): void
    {
        $logs = ['closed' => new EventLog(), 'open' => new EventLog()];
        foreach ($logs as $name => $log) {
            $clients[$name] = $zk = $this->connect(options: ['persistent' => 1]);
            $zk->create("$this->root/$name", '', null, ZooKeeper::EPHEMERAL);
            $zk->get($this->root, $log);
            ($locks[$name] = new Lock($zk, "$this->root/$name-lock"))->acquire();
        }
        $clients['closed']->create("$this->root/persistent", '');

        $clients['closed']->close();

        self::assertFalse($this->observer->exists("$this->root/closed"));
        self::assertSame([], $this->observer->getChildren("$this->root/closed-lock"));
        self::assertNotFalse($this->observer->exists("$this->root/open"));
        self::assertNotFalse($this->observer->exists("$this->root/persistent"));
        self::assertSame([false, true], [$locks['closed']->isHeld(), $locks['open']->isHeld()]);
        $this->observer->set($this->root, 'changed');
        EventLog::settle($clients['open'], $this->observer, $this->root);
        self::assertSame([[], [ZooKeeper::CHANGED_EVENT]], [$logs['closed']->types(), $logs['open']->types()]);
    }

    public function testDestructionEndsTheObjectsNodes(): void
    {
        $session = $this->connect(options: ['persistent' => 1])->getSessionId();
        $zk = new ZooKeeper($this->server->address);
        $zk->create("$this->root/node", '', null, ZooKeeper::EPHEMERAL);
        self::assertSame($session, $this->observer->exists("$this->root/node")['ephemeralOwner']);

        unset($zk);

        self::assertFalse($this->observer->exists("$this->root/node"));
    }

    public function testObjectThatOnlyItsOwnCallbackKnowsIsCollected(): void
    {
        $zk = new ZooKeeper($this->server->address, options: ['persistent' => 0]);
        $zk->create("$this->root/node", '', null, ZooKeeper::EPHEMERAL);
        $zk->get($this->root, static fn () => $zk);
        $weak = WeakReference::create($zk);

        unset($zk);
        gc_collect_cycles();

        self::assertNull($weak->get());
        self::assertFalse($this->observer->exists("$this->root/node"));
    }

    public function testCloseLeavesTheNodeThatASiblingMadeAtTheSamePath(): void
    {
        [$first, $second] = array_map(fn () => $this->connect(options: ['persistent' => 1]), [1, 2]);
        $first->create("$this->root/node", 'first', null, ZooKeeper::EPHEMERAL);
        $this->observer->delete("$this->root/node");
        $second->create("$this->root/node", 'second', null, ZooKeeper::EPHEMERAL);

        $first->close();

        self::assertSame('second', $this->observer->get("$this->root/node"));
    }

    public function testMemoryStaysFlatOverAHundredThousandCreatesAndDeletes(): void
    {
        $child = $this->php(<<<'PHP'
            $zk = new ZooKeeper($host);
            $acl = [['perms' => ZooKeeper::PERM_ALL, 'scheme' => 'world', 'id' => 'anyone']];
            for ($n = 0; $total = hear(); say($n)) {
                for (; $n < $total; $n++) {
                    $zk->delete($zk->create("$root/node-$n", 'data', $acl, $n % 2 ? ZooKeeper::EPHEMERAL : 0));
                }
            }
            PHP);
        $child->ask(2_000);
        $warm = ProcFs::residentBytes($child->pid);

        self::assertSame(100_000, $child->ask(100_000, timeout: 300.0));

        self::assertLessThan(1 << 20, ProcFs::residentBytes($child->pid) - $warm);
        self::assertSame(200_000, $this->observer->exists($this->root)['cversion']);
    }

    public function testRecipeCallDoesNotKeepAnObjectAliveForTheProgramsOwnNode(): void
    {
        $zk = new ZooKeeper($this->server->address, options: ['persistent' => 0]);
        $zk->create("$this->root/alive", '', null, ZooKeeper::PRESENCE);
        (new ZooKeeper\Counter($zk, "$this->root/counter"))->get();

        unset($zk);

        self::assertFalse($this->observer->exists("$this->root/alive"));
    }
}
