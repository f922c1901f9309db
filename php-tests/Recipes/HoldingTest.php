<?php

declare(strict_types=1);

namespace ZkRs\Tests\Recipes;

use RuntimeException;
use ZkRs\Tests\Harness\Opcode;
use ZooKeeper;
use ZookeeperAuthenticationException;

/** What holds for every recipe that keeps a node on the server: whose it is, and when it goes. */
final class HoldingTest extends RecipeTestCase
{
    /** Per recipe: how to make it, take something and let it go, and text in the name of its node. */
    public static function recipes(): array
    {
        $lock = ['acquire()', 'release()'];
        $recipes = [
            'read lock' => ['ReadWriteLock($zk, $path))->readLock(', ...$lock, '-__READ__'],
            'write lock' => ['ReadWriteLock($zk, $path))->writeLock(', ...$lock, '-__WRIT__'],
            'semaphore' => ['Semaphore($zk, $path, 2)', ...$lock, '-lease-'],
            'election' => ['Election($zk, $path)', 'awaitLeadership()', 'leave()', '-latch-'],
            'group' => ['Group($zk, $path)', 'join("member-1")', 'leave("member-1")', '/member-1'],
            'service' => [
                'ServiceRegistry($zk, $path)',
                'register("web", "host", 80, id: "web-1")',
                'unregister("web")',
                '/web/web-1',
            ],
            'double barrier' => ['DoubleBarrier($zk, $path, 1)', 'enter()', 'leave()', '-member'],
        ];
        return array_map(
            static fn (array $one): array => [
                "(\$recipe = (new ZooKeeper\\$one[0]))->$one[1]",
                "\$recipe->$one[2]",
                $one[3],
            ],
            $recipes,
        );
    }

    /** @dataProvider recipes */
    public function testNodeOutlivesTheVariablesAndGoesWithClose(string $take, string $letGo, string $name): void
    {
        $holder = $this->participant(<<<PHP
            \$first = \$zk;
            \$zk = new ZooKeeper(\$host, null, \$timeoutMs);
            $take;
            \$client = WeakReference::create(\$zk);
            unset(\$zk, \$recipe);
            gc_collect_cycles();
            \$first->sync('/')
            PHP);
        $this->assertOneNode($name);

        $holder->run('$client->get()->close()');

        self::assertSame([], $this->ephemerals());
        self::assertContains($holder->sessionId, $this->server->sessions());
    }

    /** @dataProvider recipes */
    public function testLostRepliesLeaveOneNodeAndThenNone(string $take, string $letGo, string $name): void
    {
        $proxy = $this->proxy();
        // This one makes the parents, so that the create whose reply is lost is one that works.
        $holder = $this->participant("$take; $letGo", ['host' => $proxy->address]);

        $proxy->dropReply(Opcode::ANY_CREATE, $name);
        $holder->run($take);
        $this->assertOneNode($name);
        $proxy->dropReply([Opcode::DELETE, Opcode::MULTI], $name);
        $holder->run($letGo);

        $this->awaitEphemerals(0);
        self::assertSame(2, $proxy->faults());
    }

    /** @dataProvider recipes */
    public function testForkedChildCannotLetGoOfTheParentsNode(string $take, string $letGo, string $name): void
    {
        $parent = $this->participant($take);
        $node = $this->assertOneNode($name);

        $parent->askFork($letGo);

        self::assertSame([$node], $parent->nodes());
        $parent->run($letGo);
        self::assertSame([], $this->ephemerals());
    }

    /** @dataProvider recipes */
    public function testChrootAndCreatorAclApply(string $take, string $letGo, string $name): void
    {
        $this->participant($take, [
            'host' => $this->server->address . $this->root,
            'path' => '/recipe',
            'options' => ['auth' => 'app:secret', 'acl' => 'creator'],
        ]);

        $node = $this->assertOneNode($name);
        foreach ([$node, $this->path] as $guarded) {
            $refusal = self::thrown(RuntimeException::class, fn () => $this->observer->get($guarded));
            self::assertSame(ZooKeeper::NOAUTH, $refusal->getCode());
        }
    }

    /** @dataProvider recipesAndLocks */
    public function testRefusedRemovalThrowsAndTheNodeGoesLater(string $take, string $letGo, string $name): void
    {
        $holder = $this->participant($take);
        $parent = dirname($this->assertOneNode($name));
        $acl = [['perms' => ZooKeeper::PERM_ALL & ~ZooKeeper::PERM_DELETE, 'scheme' => 'world', 'id' => 'anyone']];
        $this->connect()->setAcl($parent, -1, $acl);

        self::assertSame(ZookeeperAuthenticationException::class, $holder->begin($letGo)->thrown());

        $this->awaitEphemerals(0);
    }

    public function testNodeThatCloseCannotDeleteGoesOnceThatHarmsNoOtherHolder(): void
    {
        [$zk, $other] = array_map(fn () => $this->connect(options: ['persistent' => 1]), [1, 2]);
        (new ZooKeeper\Lock($zk, "$this->root/stuck"))->acquire();
        ($lock = new ZooKeeper\Lock($other, "$this->root/held"))->acquire();
        $other->create("$this->root/presence", '', null, ZooKeeper::PRESENCE);
        $acl = [['perms' => ZooKeeper::PERM_ALL & ~ZooKeeper::PERM_DELETE, 'scheme' => 'world', 'id' => 'anyone']];
        $zk->setAcl("$this->root/stuck", -1, $acl);

        $zk->close();
        $other->sync($this->root);
        self::assertTrue($lock->isHeld());
        self::assertCount(3, $this->ephemerals());

        $lock->release();
        $this->eventuallySame(["$this->root/presence"], $this->ephemerals(...));
        self::assertTrue($other->set($this->root, 'goes on'));
    }

    public static function recipesAndLocks(): array
    {
        $take = '($recipe = new ZooKeeper\Lock($zk, $path))->acquire()';
        return self::recipes() + [
            'lock' => [$take, '$recipe->release()', '-lock-'],
            'run()' => [$take, '$recipe->run(fn () => $recipe->release())', '-lock-'],
        ];
    }

    public function testEveryNodeGoesAtTheEndOfAnFpmRequestAndTheSessionStays(): void
    {
        $fpm = $this->fpm();
        $takeAll = '$zk = new ZooKeeper($host);';
        foreach (self::recipes() as $name => [$take]) {
            $takeAll .= "\$path = \"\$root/$name\"; $take;";
        }
        $endings = ['', 'exit', 'throw new Exception()', 'eval("function say() {}")', 'str_repeat("x", 1 << 40)'];
        $sessions = [];

        foreach ($endings as $ending) {
            // The request ends while it also has a claim on an item.
            [$sessions[], $nodes] = $fpm->request(<<<PHP
                $takeAll
                \$queue = new ZooKeeper\Queue(\$zk, "\$root/queue");
                \$queue->put('item');
                \$queue->consume(function () use (\$zk) {
                    say([\$zk->getSessionId(), count(\$zk->getEphemerals())]);
                    $ending;
                });
                PHP)->json();

            self::assertSame(count(self::recipes()) + 1, $nodes, $ending);
            $this->awaitEphemerals(0);
        }

        self::assertCount(1, array_unique($sessions));
        self::assertCount(count($endings) - 1, preg_grep('/^qn-/', $this->observer->getChildren("$this->root/queue")));
    }

    public function testNoCallbackOfARecipeOutlivesItsFpmRequest(): void
    {
        $fpm = $this->fpm();
        $fpm->request(<<<'PHP'
            $zk = new ZooKeeper($host);
            $ghost = fn () => print('ghost');
            new ZooKeeper\Watch($zk, $root, $ghost);
            new ZooKeeper\Watch($zk, $root, $ghost, recursive: true);
            (new ZooKeeper\Group($zk, $root))->onChange($ghost);
            PHP);

        $next = $fpm->request(<<<'PHP'
            $zk = new ZooKeeper($host);
            $zk->create("$root/change", '');
            $zk->sync($root);
            ZooKeeper::dispatch();
            say([$zk->getSessionId(), ZooKeeper::stats()[0]['watches']]);
            PHP);

        [$session, $watches] = $next->json();
        self::assertSame(0, $watches);
        self::assertArrayNotHasKey($session, $this->server->watches());
    }

    private function assertOneNode(string $name): string
    {
        // A semaphore's place at its gate goes a moment after the call.
        $this->awaitEphemerals(1);
        [$node] = $this->ephemerals();
        self::assertStringStartsWith("$this->path/", $node);
        self::assertStringContainsString($name, $node);
        return $node;
    }
}
