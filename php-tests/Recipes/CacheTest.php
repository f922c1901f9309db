<?php

declare(strict_types=1);

namespace ZkRs\Tests\Recipes;

use ZkRs\Tests\Harness\Opcode;
use ZooKeeper;
use ZooKeeper\Cache;
use ZookeeperAuthenticationException;
use ZookeeperConnectionException;

/** The cache's answers are the server's, and cost no request. */
final class CacheTest extends RecipeTestCase
{
    /** Makes `$tree($path)`, which gives what tree() gives but reads from `$cache`. */
    private const CACHE = <<<'PHP'
        $cache = new ZooKeeper\Cache($zk, $path);
        $tree = function (string $path) use ($cache, &$tree): array {
            $below = array_map(fn (string $name) => $tree("$path/$name"), $cache->children($path));
            return $cache->has($path) ? array_merge([$path => $cache->get($path)], ...$below) : [];
        }
        PHP;

    public function testLaterFpmRequestsSendNothingAndSeeAnotherClientsChange(): void
    {
        $this->plant(['/flag' => 'old']);
        $proxy = $this->proxy();
        $fpm = $this->fpm(1, ['host' => $proxy->address, 'path' => $this->path]);
        $read = static fn (): array => $fpm->request(<<<'PHP'
            $cache = new ZooKeeper\Cache(new ZooKeeper($host), $path);
            say([$cache->get("$path/flag"), $cache->has("$path/none"), $cache->children($path), $cache->isFresh()]);
            PHP)->json();
        self::assertSame(['old', false, ['flag'], true], $read());

        $proxy->resetCounts();
        self::assertSame(array_fill(0, 20, ['old', false, ['flag'], true]), array_map($read, range(1, 20)));
        self::assertSame(0, $proxy->requests());

        $this->observer->set("$this->path/flag", 'new');
        $this->eventually($proxy->requests(...), 'the idle worker to hear of the change and fetch it');
        self::assertSame(['new', false, ['flag'], true], $read());
        self::assertSame([1, 0], [$proxy->requests(), $proxy->connections()]);
    }

    /**
     * @testWith [false]
     *           [true]
     */
    public function testFpmWorkerServesTheLastKnownTreeInAnOutageAndTheServersAfterIt(bool $expires): void
    {
        $this->plant(['/same' => 's', '/set' => 'old', '/gone' => '', '/gone/below' => '', '/reborn' => 'old']);
        $proxy = $this->proxy();
        $fpm = $this->fpm(1, ['host' => $proxy->address, 'path' => $this->path]);
        $page = '$zk = new ZooKeeper($host);' . self::CACHE . '; say([$cache->isFresh(), $tree($path)]);';
        $read = static fn (): array => $fpm->request($page)->json();
        $before = $this->tree($this->path);
        self::assertSame([true, $before], $read());

        $proxy->refuse();
        if ($expires) {
            $proxy->expireSessions();
        }
        $this->observer->set("$this->path/set", null);
        $this->observer->deleteRecursive("$this->path/gone");
        $this->observer->delete("$this->path/reborn");
        $this->plant(['/reborn' => 'new', '/new' => 'n', '/new/a' => '', '/new/a/b' => 'deep', '/same/below' => '']);
        $this->eventuallySame([false, $before], $read);
        $proxy->heal();

        $this->eventuallySame([true, $this->tree($this->path)], $read);
        self::assertCount($expires ? 2 : 1, $proxy->sessions());
        $this->observer->set("$this->path/new/a/b", 'still watched');
        $this->eventuallySame([true, $this->tree($this->path)], $read);
    }

    /**
     * @testWith ["64M"]
     *           ["4K"]
     */
    public function testCachesOfSeveralProcessesEndUpAsTheServerThroughChurnAndFaults(string $size): void
    {
        $proxy = $this->proxy();
        $start = fn (array $vars) => $this->participant(self::CACHE, $vars, ['zookeeper.cache_size' => $size]);
        $readers = [$start([]), $start(['host' => $proxy->address])];
        $this->observer->create($this->path);
        $writers = $this->participants(2, <<<'PHP'
            mt_srand($number);
            $churn = function (int $count) use ($zk, $path) {
                while ($count-- > 0) {
                    $node = $path . implode(array_map(fn () => '/' . mt_rand(1, 4), range(1, mt_rand(1, 3))));
                    try {
                        match (mt_rand(0, 5)) {
                            0 => $zk->deleteRecursive($node),
                            1, 2 => $zk->set($node, "v$count"),
                            3 => $zk->create($node, "e$count", null, ZooKeeper::EPHEMERAL),
                            default => $zk->ensurePath($node),
                        };
                    } catch (ZookeeperException) {
                        // The other writer, or an earlier step, was in the way.
                    }
                }
            }
            PHP);

        foreach ([$proxy->cut(...), $proxy->expireSessions(...), $proxy->cut(...)] as $fault) {
            array_map(static fn (Participant $one) => $one->begin('$churn(100)'), $writers);
            self::askAll($readers, '$tree($path)');
            $fault();
            self::askAll($readers, '$tree($path)');
            array_map(static fn (Participant $one) => $one->result(), $writers);
        }
        $writers[0]->kill();

        foreach ($readers as $reader) {
            $this->eventuallySame($this->tree($this->path), static fn () => $reader->ask('$tree($path)'));
        }
    }

    public function testRootMayComeAndGoAndValuesStayAsTheyAre(): void
    {
        $cache = new Cache($this->connect(), $this->path);
        $ask = static fn (string $path): array => [$cache->has($path), $cache->get($path), $cache->children($path)];

        for ($round = 0; $round < 2; $round++) {
            $this->eventuallySame([false, null, []], fn (): array => $ask($this->path));
            self::assertSame([false, null, []], $ask("$this->path/a/b"));
            $this->plant(['/null' => null, '/empty' => '', '/10' => "bin\0\xff"]);
            $this->eventuallySame([true, '', ['10', 'empty', 'null']], fn (): array => $ask($this->path));
            self::assertSame([true, null, []], $ask("$this->path/null"));
            self::assertSame([true, "bin\0\xff", []], $ask("$this->path/10"));
            $this->observer->deleteRecursive($this->path);
        }
    }

    /**
     * @testWith [true]
     *           [false]
     */
    public function testOwnWritesShowAtOnce(bool $onTheSameSession): void
    {
        $proxy = $this->proxy();
        $zk = $this->connect($proxy->address);
        $cache = new Cache($zk, $this->root);
        self::assertTrue($cache->isFresh());
        $writer = $onTheSameSession ? $zk : $this->connect();
        // Without care, the writer's reply would now overtake the cache's notification.
        $proxy->delay(0.005);

        for ($round = 0; $round < 3; $round++) {
            $writer->create($this->path, "made $round");
            self::assertSame(["made $round", ['recipe']], [$cache->get($this->path), $cache->children($this->root)]);
            $writer->transaction()->set($this->path, "set $round")->commit();
            self::assertSame("set $round", $cache->get($this->path));
            $writer->delete($this->path);
            self::assertSame([false, []], [$cache->has($this->path), $cache->children($this->root)]);
        }
    }

    public function testWriteOnAnotherSessionShowsThoughItWasSlowToArrive(): void
    {
        [$reading, $writing] = [$this->proxy(), $this->proxy()];
        $child = $this->php(<<<'PHP'
            $cache = new ZooKeeper\Cache(new ZooKeeper($reading), $root);
            $writer = new ZooKeeper($writing);
            say([$writer->get($root), $cache->get($root)]);
            say(hear());
            $writer->set($root, 'new');
            say($cache->get($root));
            PHP, ['reading' => $reading->address, 'writing' => $writing->address]);
        $child->receive();
        $writing->blackHole();
        $child->ask(true);
        // Whatever the cache's session sends along with the write is answered long before that arrives.
        array_map($this->observer->sync(...), range(1, 200));

        $reading->delay(0.2);
        $writing->heal();

        self::assertSame('new', $child->receive());
    }

    public function testTreeLoadsInBatchesThoughAReplyIsLost(): void
    {
        $this->plantMany(2000, 10);
        $proxy = $this->proxy();
        $proxy->dropReply(Opcode::MULTI_READ, '/recipe/1000');
        $cache = new Cache($this->connect($proxy->address), $this->path);

        $values = array_map(fn (string $name) => $cache->get("$this->path/$name"), $cache->children($this->path));

        self::assertCount(2000, array_unique($values));
        self::assertSame(1, $proxy->faults());
        self::assertLessThan(2000 / 20, $proxy->requests());
    }

    public function testCachesShareOneLimitAndReadThroughPastIt(): void
    {
        $this->plantMany(60, 10_000);
        $proxy = $this->proxy();
        $reader = $this->participant(self::CACHE, ['host' => $proxy->address], ['zookeeper.cache_size' => '1M']);
        $costOfReadingAgain = function () use ($reader, $proxy): int {
            self::assertSame($this->tree($this->path), $reader->ask('$tree($path)'));
            $proxy->resetCounts();
            self::assertSame($this->tree($this->path), $reader->ask('$tree($path)'));
            return $proxy->requests();
        };
        self::assertSame(0, $costOfReadingAgain(), 'one copy fits');

        $reader->run('$zk->ensurePath("$root/other"); $other = new ZooKeeper\Cache($zk, "$root/other")');
        $reader->run('$zk->set("$root/other", str_repeat("x", 500_000)); $other->get("$root/other")');
        self::assertGreaterThan(0, $costOfReadingAgain(), 'each would fit alone');

        $this->observer->set("$this->path/7", 'changed');
        $this->observer->delete("$this->path/8");
        $this->observer->create("$this->path/9/below", str_repeat('y', 1_045_000));
        $reader->run('$zk->sync($path)');

        self::assertGreaterThan(0, $costOfReadingAgain());
        $proxy->resetCounts();
        $reader->run('for ($i = 0; $i < 100; $i++) $cache->get("$path/1")');
        self::assertLessThan(5, $proxy->requests(), 'what is in demand is kept');
    }

    public function testUnreadableNodeDoesNotSpoilTheRestAndCredentialsAreNotShared(): void
    {
        $this->plant(['/open' => 'for all']);
        $ownerOnly = [['perms' => ZooKeeper::PERM_ALL, 'scheme' => 'auth', 'id' => '']];
        $this->connect(options: ['auth' => 'app:secret'])->create("$this->path/secret", 'for app', $ownerOnly);
        $worker = $this->participant(<<<'PHP'
            $privileged = new ZooKeeper\Cache(new ZooKeeper($host, null, $timeoutMs, ['auth' => 'app:secret']), $path);
            $cache = new ZooKeeper\Cache($zk, $path)
            PHP);

        self::assertSame('for app', $worker->ask('$privileged->get("$path/secret")'));
        $worker->begin('$cache->get("$path/secret")');
        self::assertSame(ZookeeperAuthenticationException::class, $worker->thrown());
        self::assertSame(['for all', true], $worker->ask('[$cache->get("$path/open"), $cache->has("$path/secret")]'));
        self::assertSame([['open', 'secret'], true], $worker->ask('[$cache->children($path), $cache->isFresh()]'));

        $worker->run('$anonymous = new ZooKeeper($host, null, $timeoutMs); $zk->addAuth("digest", "app:secret")');
        self::assertSame('for app', $worker->ask('$cache->get("$path/secret")'));
        $worker->begin('(new ZooKeeper\Cache($anonymous, $path))->get("$path/secret")');
        self::assertSame(ZookeeperAuthenticationException::class, $worker->thrown());
    }

    public function testCacheThatNeverLoadedThrowsInAnOutageAndLoadsAfterIt(): void
    {
        $this->plant(['/flag' => 'on']);
        $proxy = $this->proxy();
        $proxy->refuse();
        $cache = new Cache($this->connect($proxy->address, options: ['connect_timeout' => 100]), $this->path);

        self::thrown(ZookeeperConnectionException::class, fn () => $cache->get("$this->path/flag"));
        self::assertFalse($cache->isFresh());
        $proxy->heal();

        $this->eventually($cache->isFresh(...), 'the load');
        self::assertSame('on', $cache->get("$this->path/flag"));
    }

    public function testPathsAreThoseUnderTheChroot(): void
    {
        $this->plant(['/flag' => 'on']);
        $cache = new Cache($this->connect($this->server->address . $this->path), '/');

        self::assertSame([['flag'], 'on'], [$cache->children('/'), $cache->get('/flag')]);
        $this->observer->set("$this->path/flag", 'off');
        $this->eventuallySame('off', static fn () => $cache->get('/flag'));
    }

    public function testForkedChildHasACacheOfItsOwn(): void
    {
        $this->plant(['/flag' => 'old']);
        $parent = $this->participant(self::CACHE . '; $tree($path)');

        self::assertSame([true, 'new'], $parent->askFork('[$zk->set("$path/flag", "new"), $cache->get("$path/flag")]'));

        $this->eventuallySame('new', static fn () => $parent->ask('$cache->get("$path/flag")'));
    }

    /** @param array<string, ?string> $nodes Values by path below the recipe's. */
    private function plant(array $nodes): void
    {
        $this->observer->ensurePath($this->path);
        foreach ($nodes as $path => $value) {
            $this->observer->create($this->path . $path, $value);
        }
    }

    private function plantMany(int $count, int $bytes): void
    {
        $transaction = $this->connect()->transaction()->create($this->path, '');
        foreach (range(1, $count) as $number) {
            $transaction->create("$this->path/$number", str_pad("$number", $bytes, '.'));
        }
        $transaction->commit();
    }

    /** @return array<string, ?string> The server's values by path. */
    private function tree(string $path): array
    {
        $below = array_map(fn (string $name): array => $this->tree("$path/$name"), $this->observer->getChildren($path));
        return array_merge([$path => $this->observer->get($path)], ...$below);
    }
}
