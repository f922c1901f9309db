<?php

declare(strict_types=1);

namespace ZkRs\Tests\Recipes;

use Closure;
use Error;
use Exception;
use ZooKeeper;
use ZookeeperConnectionException;
use ZookeeperException;

/** What a recipe refuses, and that it says why and leaves nothing behind. */
final class ArgumentTest extends RecipeTestCase
{
    /** Per class: the constructor's arguments after the path, and a call that needs the server. */
    public static function classes(): array
    {
        return [
            'Semaphore' => [ZooKeeper\Semaphore::class, [1], 'acquire', []],
            'Election' => [ZooKeeper\Election::class, [], 'join', []],
            'Group' => [ZooKeeper\Group::class, [], 'members', []],
            'ServiceRegistry' => [ZooKeeper\ServiceRegistry::class, [], 'instances', ['web']],
            'Cache' => [ZooKeeper\Cache::class, [], 'isFresh', []],
            'Counter' => [ZooKeeper\Counter::class, [], 'add', []],
            'Barrier' => [ZooKeeper\Barrier::class, [], 'raise', []],
            'DoubleBarrier' => [ZooKeeper\DoubleBarrier::class, [1], 'enter', []],
            'Queue' => [ZooKeeper\Queue::class, [], 'put', ['item']],
        ];
    }

    /** @dataProvider classes */
    public function testRecipeFollowsItsClientThroughCloseAndConnect(
        string $class,
        array $arguments,
        string $method,
        array $methodArguments,
    ): void {
        $zk = $this->connect();
        $recipe = new $class($zk, $this->path, ...$arguments);
        $call = static fn () => $recipe->$method(...$methodArguments);
        $call();

        $zk->close();
        self::assertSame(5998, self::thrown(ZookeeperConnectionException::class, $call)->getCode());
        self::assertSame([], $this->ephemerals());
        $zk->connect("zookeeper://{$this->server->address}?persistent=0");

        $call();
    }

    public function testEveryRecipeRefusesABadPathCloneAndSerialize(): void
    {
        $zk = $this->connect();
        $more = [[ZooKeeper\ReadWriteLock::class, []], [ZooKeeper\Watch::class, ['printf']]];

        foreach ([...array_values(self::classes()), ...$more] as [$class, $arguments]) {
            foreach (['', 'relative', '/trailing/', '/a/../b', "/a\0b"] as $path) {
                $refusal = self::thrown(ZookeeperException::class, fn () => new $class($zk, $path, ...$arguments));
                self::assertSame(ZooKeeper::BADARGUMENTS, $refusal->getCode(), "$class $path");
            }
            $recipe = new $class($zk, $this->path, ...$arguments);
            self::thrown(Error::class, static fn () => clone $recipe);
            self::thrown(Exception::class, static fn () => serialize($recipe));
        }
    }

    /** @dataProvider badArguments */
    public function testBadArgumentIsNamed(Closure $call, string $cause): void
    {
        $zk = $this->connect();

        $refusal = self::thrown(ZookeeperException::class, fn () => $call($zk, $this->path));

        self::assertSame(ZooKeeper::BADARGUMENTS, $refusal->getCode());
        self::assertStringContainsString($cause, $refusal->getMessage());
        self::assertSame([], $zk->getChildren($this->root));
    }

    public static function badArguments(): array
    {
        $join = static fn (string $id, string $data = ''): Closure
            => static fn ($zk, $path) => (new ZooKeeper\Group($zk, $path))->join($id, $data);
        $register = static fn (mixed ...$arguments): Closure
            => static fn ($zk, $path) => (new ZooKeeper\ServiceRegistry($zk, $path))->register(...$arguments);
        $get = static fn (string $suffix): Closure
            => static fn ($zk, $path) => (new ZooKeeper\Cache($zk, $path))->get($path . $suffix);
        return [
            'no leases' => [static fn ($zk, $path) => new ZooKeeper\Semaphore($zk, $path, 0), '$leases is 0'],
            'no members' => [static fn ($zk, $path) => new ZooKeeper\DoubleBarrier($zk, $path, -1), '$members is -1'],
            'timeout' => [static fn ($zk, $path) => (new ZooKeeper\Barrier($zk, $path))->wait(NAN), 'not a number'],
            'empty id' => [$join(''), 'is empty'],
            'id with a slash' => [$join('a/b'), 'slash'],
            'id that climbs' => [$join('..'), '..'],
            'id that is not text' => [$join("\xff"), 'UTF-8'],
            'huge data' => [$join('id', str_repeat('x', 1 << 20)), 'max_packet'],
            'huge item' => [
                static fn ($zk, $path) => (new ZooKeeper\Queue($zk, $path))->put(str_repeat('x', 1 << 20)),
                'max_packet',
            ],
            'service name' => [$register('../web', 'host', 80), 'slash'],
            'instance id' => [$register('web', 'host', 80, id: ''), 'is empty'],
            'port' => [$register('web', 'host', 65536), '$port is 65536'],
            'TLS port' => [$register('web', 'host', 80, -1), '$sslPort is -1'],
            'payload' => [$register('web', 'host', 80, payload: "\xff"), '$payload'],
            'outside the cache' => [$get('-neighbour'), "not under the cache's root"],
            'bad path in the cache' => [$get('//a'), 'empty'],
        ];
    }
}
