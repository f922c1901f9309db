<?php

declare(strict_types=1);

namespace ZkRs\Tests\Recipes;

use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\Server;
use ZkRs\Tests\Protocol\SharesServers;

/** The parents that recipes make go without the server's help, here on a server that gives none. */
final class ParentsTest extends RecipeTestCase
{
    use SharesServers;

    private const LOCK = '$lock = fn ($at) => (new ZooKeeper\Lock($zk, "$root/$at"))->run(fn () => null)';
    /** Enough for a process to sweep at short intervals. */
    private const MANY_ORDERS = 'foreach (range(1, 200) as $order) { $lock("order-$order"); }';

    protected function defaultServer(): Server
    {
        $start = static fn (): Server => (new Server(jvm: ['-Dznode.container.checkIntervalMs=3600000']))->start();
        return self::shared('never reaps', $start);
    }

    public function testDaemonThatLocksOrdersAtFullSpeedLeavesNoneAndHasFewAtATime(): void
    {
        $daemon = $this->participant(self::LOCK);

        foreach (range(0, 19) as $thousand) {
            $daemon->run("foreach (range(0, 999) as \$order) { \$lock(\"order-$thousand-\$order\"); }");
            self::assertLessThan(4000, count($this->rootChildren()));
        }

        $this->eventuallySame([], $this->rootChildren(...));
    }

    /** Per kind: statements that use and give up the recipe at $at. */
    public static function recipes(): array
    {
        return [
            'lock' => ['(new ZooKeeper\Lock($zk, $at))->run(fn () => null)'],
            'lock, several levels deep' => ['(new ZooKeeper\Lock($zk, "$at/items/7/lock"))->run(fn () => null)'],
            'lock, twice' => ['$it = new ZooKeeper\Lock($zk, $at); $it->run(fn () => 1); $it->run(fn () => 2)'],
            'read lock' => ['(new ZooKeeper\ReadWriteLock($zk, $at))->readLock()->run(fn () => null)'],
            'semaphore' => ['(new ZooKeeper\Semaphore($zk, $at, 2))->run(fn () => null)'],
            'election' => ['$it = new ZooKeeper\Election($zk, $at); $it->awaitLeadership(); $it->leave()'],
            'double barrier' => ['$it = new ZooKeeper\DoubleBarrier($zk, $at, 1); $it->enter(); $it->leave()'],
        ];
    }

    /** @dataProvider recipes */
    public function testDaemonLeavesNone(string $use): void
    {
        $daemon = $this->participant("foreach (range(1, 200) as \$n) { \$at = \"\$root/order-\$n\"; $use; }");

        $this->eventuallySame([], $this->rootChildren(...));
        self::assertTrue($daemon->ask('$zk->isConnected()'));
    }

    /** @dataProvider recipes */
    public function testShortScriptLeavesNone(string $use): void
    {
        $this->php("\$zk = new ZooKeeper(\$host); \$at = \"\$root/order\"; $use;")->finish();

        self::assertSame([], $this->rootChildren());
    }

    /**
     * @testWith [0]
     *           [1]
     */
    public function testScriptThatEndsWithItsLockHeldLeavesNone(int $persistent): void
    {
        $this->participant('(new ZooKeeper\Lock($zk, "$path/a/b"))->acquire()', ['options' => compact('persistent')])
            ->process->finish();

        self::assertSame([], $this->rootChildren());
    }

    public function testFpmWorkersLeaveNone(): void
    {
        $pool = $this->fpm(2);

        $page = '(new ZooKeeper\Lock(new ZooKeeper($host), "$root/" . uniqid(getmypid())))->acquire();';
        $pool->requestMany($page, 800, 2);

        $this->eventuallySame([], $this->rootChildren(...));
    }

    public function testOrdersThatTwoProcessesContendForLeaveNone(): void
    {
        $daemons = $this->participants(2, self::LOCK);

        self::askAll($daemons, 'count(array_map(fn ($n) => [$lock("$number-$n"), $lock("both-$n")], range(1, 300)))');

        $this->eventuallySame([], $this->rootChildren(...));
    }

    public function testParentsThatAPersonMadeOrChangedStay(): void
    {
        $this->observer->create("$this->root/before");
        $daemon = $this->participant(self::LOCK . '; array_map($lock, ["before/a", "anew", "noted", "ensured/a"])');
        $this->observer->delete("$this->root/anew");
        $this->observer->create("$this->root/anew");
        $this->observer->set("$this->root/noted", 'belongs to billing');
        $daemon->run('$zk->ensurePath("$root/ensured")');

        $daemon->run(self::MANY_ORDERS)->process->finish();

        self::assertSame(['anew', 'before', 'ensured', 'noted'], $this->rootChildren());
    }

    public function testHeldLockKeepsItsParentUntilItIsReleased(): void
    {
        $daemon = $this->participant(self::LOCK . '; ($held = new ZooKeeper\Lock($zk, $path))->acquire()');
        $daemon->run(self::MANY_ORDERS);
        $this->eventuallySame(['recipe'], $this->rootChildren(...));
        self::assertTrue($daemon->ask('$held->isHeld()'));

        $daemon->run('$held->release()');

        $this->eventuallySame([], $this->rootChildren(...));
    }

    public function testForkedChildLeavesItsParentsNodesAlone(): void
    {
        $daemon = $this->participant(self::LOCK . '; $lock("parents")');

        $daemon->askFork('$lock("childs")');

        self::assertSame(['parents'], $this->rootChildren());
    }

    public function testHotLockPaysNothing(): void
    {
        $link = $this->proxy();
        $daemon = $this->participant(self::LOCK . '; $lock("hot")', ['host' => $link->address, 'timeoutMs' => 60_000]);
        $link->resetCounts();

        $daemon->run('foreach (range(1, 100) as $ignored) { $lock("hot"); }');

        self::assertSame([200, 300], [$link->roundTrips(), $link->requests()]);
    }

    public function testHotLockKeepsItsParentAmongLocksPerOrder(): void
    {
        $daemon = $this->participant(self::LOCK . '; $lock("hot")');
        $made = $this->observer->exists("$this->root/hot")['czxid'];

        $daemon->run('foreach (range(1, 2500) as $order) { $lock("order-$order"); $lock("hot"); }');

        self::assertFalse($this->observer->exists("$this->root/order-1"));
        self::assertSame($made, $this->observer->exists("$this->root/hot")['czxid']);
    }

    public function testParentsThatAreNeededAgainAndAgainStay(): void
    {
        $daemon = $this->participant(self::LOCK . '; ' . self::MANY_ORDERS);
        $this->eventuallySame([], $this->rootChildren(...));

        $daemon->run(self::MANY_ORDERS . ' foreach (range(1, 2200) as $visitor) { $lock("visitor-$visitor"); }');

        self::assertCount(2400, $this->rootChildren());
    }

    public function testNewParentCostsOneRoundTripAndItsReleaseNone(): void
    {
        $link = $this->proxy();
        $daemon = $this->participant(self::LOCK, ['host' => $link->address, 'timeoutMs' => 60_000]);
        $link->resetCounts();

        $daemon->run('$lock("order")');

        self::assertSame([3, 1], [$link->roundTrips(), $link->requests(Opcode::DELETE)]);
    }
}
