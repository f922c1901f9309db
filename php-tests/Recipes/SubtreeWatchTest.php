<?php

declare(strict_types=1);

namespace ZkRs\Tests\Recipes;

use ZkRs\Tests\Core\EventLog;
use ZkRs\Tests\Harness\Opcode;
use ZooKeeper;
use ZooKeeper\Cache;
use ZooKeeper\Watch;

/** ZooKeeper\Watch, and how a watch on a subtree gets along with plain ones. */
final class SubtreeWatchTest extends RecipeTestCase
{
    private const EVENTS = [1 => 'created', 'deleted', 'changed', 'children'];

    private ZooKeeper $zk;
    private EventLog $log;

    protected function setUp(): void
    {
        parent::setUp();
        $this->log = new EventLog();
    }

    public function testRecursiveWatchHearsOfEveryDepthThroughOneServerWatch(): void
    {
        $this->observer->ensurePath("$this->path/a/b");
        $this->watch(recursive: true);
        self::assertSame([$this->path], $this->server->watches()[$this->zk->getSessionId()]);

        $this->observer->set("$this->path/a/b", 'new');
        $this->observer->create("$this->path/a/b/c");
        $this->observer->create("$this->path-neighbour");
        $this->observer->deleteRecursive($this->path);
        $this->observer->create($this->path);

        $this->assertHears([
            'changed /a/b', 'created /a/b/c', 'deleted /a/b/c', 'deleted /a/b', 'deleted /a', 'deleted', 'created',
        ]);
    }

    public function testPlainWatchHearsOfTheNodeAndItsListOfChildren(): void
    {
        $this->watch(recursive: false);

        foreach ([1, 2] as $life) {
            $this->observer->create($this->path);
            $this->assertHears(['created']);
            $this->observer->set($this->path, "life $life");
            $this->assertHears(['changed']);
            $this->observer->create("$this->path/child");
            $this->assertHears(['children']);
            $this->observer->set("$this->path/child", 'too deep');
            $this->observer->delete("$this->path/child");
            $this->assertHears(['children']);
            $this->observer->delete($this->path);
            $this->assertHears(['deleted']);
        }
    }

    /**
     * @testWith [true, false]
     *           [true, true]
     *           [false, false]
     *           [false, true]
     */
    public function testWhatChangedInAnOutageIsReportedAndNothingElse(bool $recursive, bool $expires): void
    {
        array_map($this->observer->ensurePath(...), ["$this->path/same/x", "$this->path/set", "$this->path/gone/x"]);
        $proxy = $this->proxy();
        $this->watch($recursive, $proxy->address);
        $outage = function (callable $meanwhile) use ($proxy, $expires): void {
            $proxy->refuse();
            if ($expires) {
                $proxy->expireSessions();
            }
            $meanwhile();
            $proxy->heal();
        };

        $outage(static fn () => null);
        $this->assertHears([]);
        $outage(function (): void {
            $this->observer->set($this->path, 'new');
            $this->observer->set("$this->path/set", 'new');
            $this->observer->deleteRecursive("$this->path/gone");
            $this->observer->ensurePath("$this->path/new/x");
        });

        $this->assertHears($recursive
            ? ['changed', 'changed /set', 'created /new', 'created /new/x', 'deleted /gone', 'deleted /gone/x']
            : ['changed', 'children'], inOrder: false);
    }

    public function testNodeThatACallSawBetweenTwoOutagesIsReportedAsGone(): void
    {
        $this->observer->create($this->path);
        $proxy = $this->proxy();
        $child = $this->php(<<<'PHP'
            $zk = new ZooKeeper($host, options: ['connect_timeout' => 20_000]);
            new ZooKeeper\Watch($zk, $path, $log = new ZkRs\Tests\Core\EventLog(), recursive: true);
            say('watching');
            ZkRs\Tests\Harness\Wait::until(fn () => !$zk->isConnected(), 'the outage');
            say('calling');
            say($zk->getChildren($path));
            $log->await(2);
            say($log->types());
            PHP, ['host' => $proxy->address, 'path' => $this->path]);
        $child->receive();
        $proxy->refuse();
        $child->receive();
        $this->observer->create("$this->path/passing");

        $child->signal(SIGSTOP);
        $proxy->heal();
        $proxy->dropReply(Opcode::MULTI_READ, '/passing', thenRefuse: true);
        $child->signal(SIGCONT);
        self::assertSame(['passing'], $child->receive());
        $this->eventually($proxy->faults(...), 'the second outage');
        $this->observer->delete("$this->path/passing");
        $proxy->heal();

        self::assertSame([ZooKeeper::CREATED_EVENT, ZooKeeper::DELETED_EVENT], $child->receive());
    }

    /**
     * @testWith [true]
     *           [false]
     */
    public function testCancelEndsOnlyThatWatchAndTheLastTakesTheServersWithIt(bool $recursive): void
    {
        $this->observer->create($this->path);
        $kept = $this->watch($recursive);
        $cancelled = new Watch($this->zk, $this->path, $silent = new EventLog(), $recursive);

        $cancelled->cancel();
        $cancelled->cancel();
        $this->observer->set($this->path, 'new');
        $this->assertHears(['changed']);
        $kept->cancel();

        self::assertSame([], $silent->events);
        $this->eventuallySame([], fn (): array => $this->server->watches()[$this->zk->getSessionId()] ?? []);
    }

    public function testPathsAreThoseUnderTheChroot(): void
    {
        new Watch($this->connect($this->server->address . $this->root), '/', $this->log, true);

        $this->observer->create($this->path);
        $this->observer->set($this->root, 'new');

        $this->eventuallySame(
            [[ZooKeeper::CREATED_EVENT, 3, '/recipe'], [ZooKeeper::CHANGED_EVENT, 3, '/']],
            fn (): array => $this->log->events,
        );
    }

    public function testSeveralProcessesHearOfAKilledOnesNodeAndAForkedChildHearsNothing(): void
    {
        $this->observer->create($this->path);
        $doomed = $this->participant('$zk->create("$path/alive", "", null, ZooKeeper::EPHEMERAL)');
        $watchers = $this->participants(2, <<<'PHP'
            $heard = [];
            $watch = new ZooKeeper\Watch($zk, $root, function ($type, $state, $path) use (&$heard) {
                $heard[] = [$type, $path];
            }, true)
            PHP);

        $doomed->kill();
        $deleted = [ZooKeeper::DELETED_EVENT, "$this->path/alive"];
        $this->eventuallySame([[$deleted], [$deleted]], static fn (): array => self::askAll($watchers, '$heard'));
        $child = $watchers[0]->askFork('[$zk->set($path, ""), ZooKeeper::dispatch(), $watch->cancel(), $heard][3]');

        self::assertSame([$deleted], $child);
        $both = [$deleted, [ZooKeeper::CHANGED_EVENT, $this->path]];
        $this->eventuallySame([$both, $both], static fn (): array => self::askAll($watchers, '$heard'));
    }

    /**
     * Before 3.9 the server keeps one kind of watch per path and connection, and each overwrites the other.
     *
     * @testWith ["get", true]
     *           ["get", false]
     *           ["getChildren", true]
     *           ["getChildren", false]
     */
    public function testPlainWatchAndSubtreeWatchesOnOnePathDoNotDisturbEachOther(string $read, bool $plainFirst): void
    {
        $this->observer->ensurePath("$this->path/deep");
        $this->zk = $this->connect();
        $plain = new EventLog();
        $arm = fn () => $this->zk->$read($this->path, $plain);
        $plainFirst && $arm();
        new Watch($this->zk, $this->path, $this->log, true);
        $cache = new Cache($this->zk, $this->path);
        $plainFirst || $arm();
        $change = function (int $round, int $plainEvents) use ($cache, $plain): void {
            $this->observer->set($this->path, "$round");
            $this->observer->create("$this->path/$round");
            $this->observer->set("$this->path/deep", "$round");
            $this->assertHears(['changed', "created /$round", 'changed /deep']);
            self::assertSame("$round", $cache->get("$this->path/deep"));
            $this->eventuallySame($plainEvents, static fn (): int => count($plain->events));
        };

        $change(1, 1);
        $change(2, 2);
        $this->zk->unwatch($this->path, $plain);
        $change(3, 2);
    }

    /**
     * @testWith ["get"]
     *           ["getChildren"]
     */
    public function testPlainWatchOutlivesASubtreeWatchOnItsPath(string $read): void
    {
        $this->observer->create($this->path);
        $watch = $this->watch(recursive: true);
        $this->zk->$read($this->path, $plain = new EventLog());

        $watch->cancel();
        $this->observer->set($this->path, 'new');
        $this->observer->create("$this->path/child");

        $expected = $read === 'get' ? ZooKeeper::CHANGED_EVENT : ZooKeeper::CHILD_EVENT;
        $this->eventuallySame([$expected], $plain->types(...));
    }

    private function watch(bool $recursive, ?string $host = null): Watch
    {
        $this->zk = $this->connect($host);
        return new Watch($this->zk, $this->path, $this->log, $recursive);
    }

    /** @param list<string> $expected The events since the last call, with paths below the watch's. */
    private function assertHears(array $expected, bool $inOrder = true): void
    {
        $this->log->await(count($expected));
        EventLog::settle($this->zk, $this->observer, $this->root);
        $heard = array_map(
            fn (array $event): string => trim(self::EVENTS[$event[0]] . ' ' . substr($event[2], strlen($this->path))),
            array_splice($this->log->events, 0),
        );
        $inOrder ? self::assertSame($expected, $heard) : self::assertEqualsCanonicalizing($expected, $heard);
    }
}
