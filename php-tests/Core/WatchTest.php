<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;

/** A watch stays armed, and reports each change once. */
final class WatchTest extends TestCase
{
    public function testOneWatchHearsThreeChanges(): void
    {
        $zk = $this->connect();
        $zk->get($this->root, $log = new EventLog());

        foreach ([1, 2, 3] as $change) {
            $this->observer->set($this->root, "value $change");
            $log->await($change);
        }

        $this->settle($zk);
        $changed = [ZooKeeper::CHANGED_EVENT, ZooKeeper::CONNECTED_STATE, $this->root];
        self::assertSame([$changed, $changed, $changed], $log->events);
    }

    /** @dataProvider dataReads */
    public function testWatchFollowsItsNodeThroughDeleteAndCreate(string $read): void
    {
        $zk = $this->connect();
        $zk->$read($this->root, $log = new EventLog());

        $this->observer->delete($this->root);
        $log->await(1);
        $this->observer->create($this->root);
        $log->await(2);
        $this->observer->set($this->root, 'changed');

        $this->eventuallySame(
            [ZooKeeper::DELETED_EVENT, ZooKeeper::CREATED_EVENT, ZooKeeper::CHANGED_EVENT],
            $log->types(...),
        );
    }

    public static function dataReads(): array
    {
        return [['get'], ['exists']];
    }

    public function testChildWatchHearsOfChildrenOnlyAndSurvivesItsNode(): void
    {
        $zk = $this->connect();
        $zk->getChildren($this->root, $log = new EventLog());

        $this->observer->set($this->root, 'data is not its business');
        $this->observer->create("$this->root/a");
        $log->await(1);
        $this->observer->delete("$this->root/a");
        $log->await(2);
        $this->observer->delete($this->root);
        $log->await(3);
        self::assertSame([ZooKeeper::CHILD_EVENT, ZooKeeper::CHILD_EVENT, ZooKeeper::DELETED_EVENT], $log->types());

        $this->observer->create($this->root);
        $this->settle($zk);
        $log->events = [];
        $this->observer->create("$this->root/b");
        $log->awaitEvent(ZooKeeper::CHILD_EVENT, $this->root);
    }

    public function testLastOfManyQuickChangesIsFollowedByACallback(): void
    {
        $zk = $this->connect();
        $zk->get($this->root, function () use ($zk, &$latest): void {
            $latest = $zk->get($this->root);
        });

        $this->php(<<<'PHP'
            $other = new ZkRs\Tests\Harness\Observer($host);
            array_map(fn ($n) => $other->set($root, "value $n"), range(1, 500));
            PHP);

        $this->eventuallySame('value 500', static function () use (&$latest) {
            return $latest;
        });
    }

    public function testCallbackThatRegistersANewClosureEachTimeIsCalledOncePerChange(): void
    {
        $zk = $this->connect();
        $log = new EventLog();
        $register = function (int $generation) use (&$register, $zk, $log): void {
            $zk->get($this->root, static function (...$event) use ($register, $generation, $log): void {
                $register($generation + 1);
                $log(...$event);
            });
        };
        $register(0);

        for ($change = 1; $change <= 100; $change++) {
            $this->observer->set($this->root, "value $change");
            $log->await($change);
        }

        $this->settle($zk);
        self::assertCount(100, $log->events);
    }

    public function testEqualCallbacksReplaceEachOtherAndDifferentOnesStay(): void
    {
        $zk = $this->connect();
        [$a, $b, $c] = [new EventLog(), new EventLog(), new EventLog()];

        foreach ([$a, $a, $b, $a] as $captured) {
            $zk->get($this->root, static fn (...$event) => $captured(...$event));
        }
        $zk->get($this->root, [$c, '__invoke']);
        $zk->exists($this->root, [$c, '__invoke']);
        $this->observer->set($this->root, 'changed');

        $this->settle($zk);
        self::assertSame([1, 1, 1], [count($a->events), count($b->events), count($c->events)]);
    }

    public function testUnwatchEndsOneCallbackOrAll(): void
    {
        $zk = $this->connect();
        $zk->get($this->root, $first = new EventLog());
        $zk->get($this->root, $second = new EventLog());
        $zk->getChildren($this->root, $children = new EventLog());

        $zk->unwatch($this->root, $first);
        $this->observer->set($this->root, 'for the second only');
        $this->settle($zk);
        $zk->unwatch($this->root);
        $this->observer->set($this->root, 'for nobody');
        $this->observer->create("$this->root/child");

        $this->settle($zk);
        self::assertSame([0, 1, 0], [count($first->events), count($second->events), count($children->events)]);
        self::assertNotContains($this->root, $this->server->watches()[$zk->getSessionId()] ?? []);
    }

    public function testWatchOnAQueueNodeEndsWithThatNode(): void
    {
        $zk = $this->connect();
        $node = $this->observer->create("$this->root/lock-", flags: Observer::EPHEMERAL | Observer::SEQUENCE);
        $zk->exists($node, $log = new EventLog());

        $this->observer->delete($node);
        $log->await(1);
        $this->observer->create($node);

        $this->settle($zk);
        self::assertSame([ZooKeeper::DELETED_EVENT], $log->types());
        self::assertSame(0, array_column(ZooKeeper::stats(), 'watches', 'session_id')[$zk->getSessionId()]);
    }

    /** @dataProvider outages */
    public function testWhatChangedInAnOutageIsReportedAndNothingElse(bool $expires): void
    {
        $proxy = $this->proxy();
        $zk = $this->connect($proxy->address . $this->root);
        $log = new EventLog();
        foreach (['/changed', '/deleted', '/same', '/parent'] as $path) {
            $zk->get($zk->create($path, ''), $log);
        }
        $zk->exists('/created', $log);
        $zk->exists('/never', $log);
        $zk->getChildren('/parent', $log);
        $zk->getChildren('/same', $log);

        $proxy->refuse();
        if ($expires) {
            $proxy->expireSessions();
        }
        $this->observer->set("$this->root/changed", 'new');
        $this->observer->delete("$this->root/deleted");
        $this->observer->create("$this->root/created");
        $this->observer->create("$this->root/parent/child");
        $proxy->heal();

        $log->await(4);
        $this->observer->set("$this->root/same", 'still watched');
        $log->awaitEvent(ZooKeeper::CHANGED_EVENT, '/same');
        self::assertEquals([
            '/changed' => ZooKeeper::CHANGED_EVENT,
            '/deleted' => ZooKeeper::DELETED_EVENT,
            '/created' => ZooKeeper::CREATED_EVENT,
            '/parent' => ZooKeeper::CHILD_EVENT,
        ], array_column(array_slice($log->events, 0, -1), 0, 2));
        self::assertCount(5, $log->events);
    }

    public static function outages(): array
    {
        return ['the session survives' => [false], 'the session expires' => [true]];
    }

    public function testTenThousandWatchesAllFireAfterARestart(): void
    {
        $server = $this->useOwnServer();
        $zk = $this->connect(timeoutMs: 30_000);
        // Together the paths are larger than one request may be.
        $paths = array_map(fn (int $n) => "$this->root/" . str_pad("$n", 120, '-'), range(1, 10_000));
        $log = new EventLog();
        foreach ($paths as $path) {
            $zk->exists($path, $log);
        }

        $server->restart();

        $this->eventually(static fn () => $server->metrics()['zk_watch_count'] >= 10_000, 'the watches to return');
        array_map($this->observer->create(...), $paths);
        $log->await(10_000);
        self::assertSame($paths, $log->paths(ZooKeeper::CREATED_EVENT));
    }

    private function settle(ZooKeeper $zk): void
    {
        EventLog::settle($zk, $this->observer, $this->root);
    }
}
