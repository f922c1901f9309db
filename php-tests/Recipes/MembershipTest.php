<?php

declare(strict_types=1);

namespace ZkRs\Tests\Recipes;

use ZooKeeper\Group;
use ZooKeeper\ServiceRegistry;
use ZookeeperNodeExistsException;

/** Who is alive: Group, and ServiceRegistry on top of it. */
final class MembershipTest extends RecipeTestCase
{
    /** Per recipe: how a process announces itself as `p$number`, withdraws, and lists the ids. */
    public static function recipes(): array
    {
        return [
            'group' => [
                '($group = new ZooKeeper\Group($zk, $path))->join("p$number", "data")',
                '$group->leave("p0")',
                'array_keys($group->members())',
            ],
            'service registry' => [
                '($registry = new ZooKeeper\ServiceRegistry($zk, $path))->register("web", "host", 80, id: "p$number")',
                '$registry->unregister("web", "p0")',
                'array_column($registry->instances("web"), "id")',
            ],
        ];
    }

    /** @dataProvider recipes */
    public function testAllSeeEachOtherAndOnlyTheOwnerWithdraws(string $join, string $leaveFirst, string $list): void
    {
        $all = $this->participants(3, $join);

        $all[1]->run($leaveFirst);
        self::assertSame(array_fill(0, 3, ['p0', 'p1', 'p2']), self::askAll($all, $list));
        $all[0]->run($leaveFirst);

        self::assertSame(array_fill(0, 3, ['p1', 'p2']), self::askAll($all, $list));
    }

    /** @dataProvider recipes */
    public function testExpiredMemberComesBackAndKilledOneGoes(string $join, string $leaveFirst, string $list): void
    {
        [$expired, $killed, $witness] = $this->participants(3, $join);
        [$node] = $expired->nodes();
        $data = $this->observer->get($node);

        $expired->expire();
        $killed->kill();

        $this->eventuallySame(['p0', 'p2'], static fn () => $witness->ask($list));
        $expired->awaitNewSession();
        self::assertSame([$node], $expired->nodes());
        self::assertSame($data, $this->observer->get($node));
        $expired->run($leaveFirst);
        self::assertSame(['p2'], $witness->ask($list));
    }

    public function testOnChangeFollowsJoinsUpdatesAndLeaves(): void
    {
        $heard = $this->listen($this->server->address);
        $group = new Group($this->connect(), $this->path);
        $steps = [
            [fn () => $group->join('b', "bin\0\xff"), ['b' => "bin\0\xff"]],
            [fn () => $group->join('7'), [7 => '', 'b' => "bin\0\xff"]],
            [fn () => $group->join('b', 'new'), [7 => '', 'b' => 'new']],
            [fn () => $group->leave('7'), ['b' => 'new']],
            [fn () => $group->leave('b'), []],
        ];

        foreach ($steps as $count => [$step, $members]) {
            $step();
            self::assertSame($members, $group->members());
            $this->eventually(static fn (): bool => count($heard) > $count, 'the callback');
        }

        self::assertSame(array_column($steps, 1), $heard->getArrayCopy());
    }

    public function testListenerCatchesUpInOneCallAfterItsOwnExpiry(): void
    {
        $proxy = $this->proxy();
        $group = new Group($this->connect(), $this->path);
        $group->join('old');
        $heard = $this->listen($proxy->address);

        $proxy->refuse();
        $proxy->expireSessions();
        $group->leave('old');
        $group->join('new', 'data');
        $proxy->heal();

        $this->eventuallySame([['new' => 'data']], $heard->getArrayCopy(...));
    }

    public function testTakenIdIsNeverStolen(): void
    {
        $proxy = $this->proxy();
        $first = new Group($this->connect($proxy->address), $this->path);
        $second = new Group($this->connect(), $this->path);
        $first->join('id', 'first');
        $first->join('id', 'first, updated');
        self::thrown(ZookeeperNodeExistsException::class, static fn () => $second->join('id', 'second'));

        $proxy->refuse();
        $proxy->expireSessions();
        $second->join('id', 'second');
        $proxy->heal();
        $this->eventually(static fn (): bool => count($proxy->sessions()) > 1, 'a new session');
        self::assertSame(['id' => 'second'], $first->members());
        $second->leave('id');

        $this->eventuallySame(['id' => 'first, updated'], $second->members(...));
    }

    public function testMemberIsUpdatedAndWithdrawnAfterAddAuth(): void
    {
        $group = new Group($zk = $this->connect(), $this->path);
        $group->join('id', 'old');
        $zk->addAuth('digest', 'app:secret');

        $group->join('id', 'new');
        self::assertSame('new', $this->observer->get("$this->path/id"));
        $group->leave('id');

        self::assertSame([], $this->ephemerals());
    }

    public function testInstanceHasCuratorsFieldsAndItsPayload(): void
    {
        $registry = new ServiceRegistry($this->connect(), $this->path);
        $payload = ['tags' => ['é/"'], 'load' => 1.0, 'loss' => 5.357830195732913e-76, 'weight' => PHP_INT_MAX];

        $id = $registry->register('web', 'app1', 80, 443, $payload);

        [$instance] = $registry->instances('web');
        self::assertSame(json_decode($this->observer->get("$this->path/web/$id"), true), $instance);
        self::assertEqualsWithDelta(time() * 1000, $instance['registrationTimeUTC'], 60_000);
        ksort($instance);
        self::assertSame([
            'address' => 'app1',
            'id' => $id,
            'name' => 'web',
            'payload' => $payload,
            'port' => 80,
            'serviceType' => 'DYNAMIC',
            'sslPort' => 443,
            'uriSpec' => null,
        ], array_diff_key($instance, ['registrationTimeUTC' => 0]));
    }

    public function testUnregisterWithoutAnIdTakesOnlyOwnInstancesOfThatService(): void
    {
        $ours = new ServiceRegistry($this->connect(), $this->path);
        $theirs = (new ServiceRegistry($this->connect(), $this->path))->register('web', 'other', 80);
        $ours->register('web', 'app1', 80);
        $ours->register('web', 'app1', 81);
        $ours->register('api', 'app1', 82);

        $ours->unregister('web');

        self::assertSame([$theirs], $this->observer->getChildren("$this->path/web"));
        self::assertCount(1, $ours->instances('api'));
        self::assertSame([], $ours->instances('unknown'));
    }

    public function testBrokenRecordDoesNotHideTheOthers(): void
    {
        $reader = $this->participant('$registry = new ZooKeeper\ServiceRegistry($zk, $path)');
        $reader->run('$registry->register("web", "a", 80)');
        $this->observer->create("$this->path/web/broken", '{"name":');

        self::assertSame(['a'], $reader->ask('array_column($registry->instances("web"), "address")'));
        $reader->process->finish();
        self::assertStringContainsString('/web/broken', $reader->process->stderr());
    }

    /** What a Group's callback is given, call by call. */
    private function listen(string $host): \ArrayObject
    {
        $heard = new \ArrayObject();
        (new Group($this->connect($host), $this->path))->onChange($heard->append(...));
        return $heard;
    }
}
