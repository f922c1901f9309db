<?php

declare(strict_types=1);

namespace ZkRs\Tests\Protocol;

use Closure;
use ZkRs\Tests\Core\EventLog;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;
use ZooKeeper\Cache;
use ZooKeeper\Group;
use ZooKeeper\Watch;
use ZookeeperMarshallingException;

/** A reply over the limit fails its own call, and costs nobody the connection. */
final class OversizedReplyTest extends TestCase
{
    private ZooKeeper $zk;

    protected function setUp(): void
    {
        parent::setUp();
        $this->zk = $this->connect($this->server->address . $this->root, timeoutMs: 30_000);
    }

    protected function tearDown(): void
    {
        $reconnects = array_column(ZooKeeper::stats(), 'reconnects', 'session_id')[$this->zk->getSessionId()];
        parent::tearDown();
        self::assertSame(0, $reconnects);
    }

    /** @dataProvider listings */
    public function testCallThatNeedsTheListGetsOneClearError(Closure $call, int $requests): void
    {
        $this->fill('/list', 69);
        $before = $this->requests();

        $error = self::thrown(ZookeeperMarshallingException::class, fn () => $call($this->zk));

        self::assertStringContainsString(': /list: the reply is over the limit of 64 MiB', $error->getMessage());
        self::assertSame($requests, $this->requests() - $before);
        self::assertSame(69, $this->zk->exists('/list')['numChildren']);
        self::assertSame([], $this->server->watches()[$this->zk->getSessionId()] ?? []);
    }

    public static function listings(): array
    {
        return [
            'getChildren' => [static fn (ZooKeeper $zk) => $zk->getChildren('/list'), 1],
            'with a watch, which is removed' => [static fn (ZooKeeper $zk) => $zk->getChildren('/list', 'is_int'), 2],
            'deleteRecursive' => [static fn (ZooKeeper $zk) => $zk->deleteRecursive('/list'), 1],
            'members' => [static fn (ZooKeeper $zk) => (new Group($zk, '/list'))->members(), 1],
            'onChange' => [static fn (ZooKeeper $zk) => (new Group($zk, '/list'))->onChange('count'), 4],
            'a recursive watch' => [static fn (ZooKeeper $zk) => new Watch($zk, '/list', 'is_int', true), 4],
        ];
    }

    public function testWatchGoesOnWithoutListingWhenItsListOutgrowsTheLimit(): void
    {
        $this->fill('/list', 67);
        $this->zk->getChildren('/list', $log = new EventLog());
        $this->fill('/list', 68, first: 68);
        $log->await(1);
        $this->zk->sync('/');
        $this->zk->sync('/');
        $sent = $this->server->metrics()['zk_response_bytes'];

        foreach ([2, 3, 4] as $count) {
            $this->observer->create("$this->root/list/short-$count");
            $this->afterwards(fn () => $this->observer->delete("$this->root/list/short-$count"));
            $log->await($count);
        }

        self::assertSame(array_fill(0, 4, ZooKeeper::CHILD_EVENT), $log->types());
        self::assertLessThan(64 << 20, $this->server->metrics()['zk_response_bytes'] - $sent);
    }

    public function testCacheServesAllButTheList(): void
    {
        $this->fill('/list', 69);
        $this->zk->ensurePath('/other/node');
        $cache = new Cache($this->zk, '/');

        self::assertSame([['list', 'other'], ['node']], [$cache->children('/'), $cache->children('/other')]);
        self::assertNull($cache->get('/list/missing'));
        self::thrown(ZookeeperMarshallingException::class, static fn () => $cache->children('/list'));
        self::assertTrue($cache->isFresh());
    }

    public function testListsThatAreOverTheLimitOnlyTogetherAreRead(): void
    {
        $this->zk->ensurePath('/tree');
        $this->fill('/tree/a', 35);
        $this->fill('/tree/b', 35);

        (new Watch($this->zk, '/tree', 'is_int', recursive: true))->cancel();
        $this->zk->deleteRecursive('/tree');

        self::assertSame([], $this->rootChildren());
    }

    /** Gives a node children whose names have a million bytes each. */
    private function fill(string $parent, int $last, int $first = 1): void
    {
        $this->observer->ensurePath($this->root . $parent);
        foreach (range($first, $last) as $n) {
            $path = fn (): string => "$this->root$parent/" . str_pad("$n", 1_000_000, '-');
            $this->observer->create($path());
            $this->afterwards(fn () => $this->observer->deleteRecursive($path()));
        }
    }

    private function requests(): int
    {
        return array_column(ZooKeeper::stats(), 'requests', 'session_id')[$this->zk->getSessionId()];
    }
}
