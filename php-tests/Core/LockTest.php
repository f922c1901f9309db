<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use DomainException;
use WeakReference;
use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\Server;
use ZkRs\Tests\Harness\TestCase;
use ZkRs\Tests\Harness\Wait;
use ZooKeeper;
use ZooKeeper\Lock;
use ZookeeperException;
use ZookeeperLockTimeoutException;

/** The lock on a healthy connection. */
final class LockTest extends TestCase
{
    private const QUEUE_NODE = Observer::EPHEMERAL | Observer::SEQUENCE;

    public function testHolderHasOneNodeInCuratorsFormat(): void
    {
        $zk = $this->connect();
        $lock = new Lock($zk, $this->root);
        self::assertFalse($lock->isHeld());

        $lock->acquire();

        [$name] = $this->rootChildren();
        self::assertMatchesRegularExpression('/^_c_\w{8}(-\w{4}){3}-\w{12}-lock-\.__lock__0{10}$/', $name);
        self::assertStringContainsString(sprintf('%016x', $zk->getSessionId()), str_replace('-', '', $name));
        self::assertSame(gethostname() . ':' . getmypid(), $this->observer->get("$this->root/$name"));
        $stat = $this->observer->exists("$this->root/$name");
        self::assertSame([$stat['ephemeralOwner'], $stat['czxid']], [$zk->getSessionId(), $lock->fencingToken()]);
        self::assertTrue($lock->isHeld());
        $lock->release();
        self::assertSame([[], false], [$this->rootChildren(), $lock->isHeld()]);
    }

    public function testWaitersGoInTurnAndEachWatchesOnlyItsPredecessor(): void
    {
        $holder = new Lock($this->connect(), $this->root, 'holder');
        $holder->acquire();
        foreach (['first', 'second', 'third'] as $name) {
            $waiters[] = $this->php(
                '(new ZooKeeper\Lock(new ZooKeeper($host), $root, $name))->run(fn () => [say($name), hear()]);',
                ['name' => $name],
            );
            $this->eventually(static fn () => in_array($name, $holder->contenders(), true), "$name to queue");
        }

        self::assertSame(['holder', 'first', 'second', 'third'], $holder->contenders());
        $nodes = array_map(fn (string $name) => "$this->root/$name", $this->rootChildren());
        usort($nodes, static fn (string $a, string $b) => substr($a, -10) <=> substr($b, -10));
        foreach ([1, 2, 3] as $place) {
            $session = $this->observer->exists($nodes[$place])['ephemeralOwner'];
            $this->eventuallySame([$nodes[$place - 1]], fn () => $this->server->watches()[$session] ?? []);
        }
        $holder->release();
        foreach (['first', 'second', 'third'] as $name) {
            $waiter = array_shift($waiters);
            self::assertSame($name, $waiter->receive());
            self::assertSame([], array_filter($waiters, static fn (PhpProcess $later) => $later->pollLine()));
            $waiter->finish();
        }
    }

    /** @dataProvider foreignPrefixes */
    public function testLowestNumberWinsWhateverThePrefix(string $sortsLast, string $sortsFirst): void
    {
        $lock = new Lock($this->connect(), $this->root, 'ours');
        $earlier = $this->observer->create("$this->root/$sortsLast", 'earlier', flags: self::QUEUE_NODE);
        self::assertFalse($lock->tryAcquire());
        $waiter = $this->php('(new ZooKeeper\Lock(new ZooKeeper($host), $root, "ours"))->acquire(); say("held");');
        $this->eventually(fn () => count($this->rootChildren()) === 2, 'the child to queue');
        $this->observer->create("$this->root/$sortsFirst", 'later', flags: self::QUEUE_NODE);
        self::assertSame(['earlier', 'ours', 'later'], $lock->contenders());

        $this->observer->delete($earlier);

        self::assertSame('held', $waiter->receive());
    }

    public static function foreignPrefixes(): array
    {
        return [
            'Curator' => [
                '_c_ffffffff-ffff-ffff-ffff-ffffffffffff-lock-',
                '_c_00000000-0000-0000-0000-000000000000-lock-',
            ],
            'kazoo' => [str_repeat('f', 32) . '__lock__', str_repeat('0', 32) . '__lock__'],
        ];
    }

    public function testChildThatIsNoContenderIsIgnored(): void
    {
        $this->observer->create("$this->root/readme");

        self::assertTrue((new Lock($this->connect(), $this->root))->tryAcquire());
    }

    public function testTimeoutThrowsAndLeavesNoNodeOrWatch(): void
    {
        $theirs = $this->observer->create("$this->root/_c_other-lock-", flags: self::QUEUE_NODE);
        $zk = $this->connect();
        $lock = new Lock($zk, $this->root);
        $start = Wait::now();

        $error = self::thrown(ZookeeperLockTimeoutException::class, static fn () => $lock->acquire(0.2));
        self::assertFalse($lock->tryAcquire(0.1));
        self::thrown(ZookeeperLockTimeoutException::class, static fn () => $lock->run(self::fail(...), 0.0));

        self::assertGreaterThanOrEqual(0.3, Wait::now() - $start);
        self::assertSame([ZooKeeper::OPERATIONTIMEOUT, $this->root], [$error->getCode(), $error->getPath()]);
        self::assertSame([basename($theirs)], $this->rootChildren());
        self::assertSame(0, array_column(ZooKeeper::stats(), 'watches', 'session_id')[$zk->getSessionId()]);
        $lock->release();
        self::assertSame([basename($theirs)], $this->rootChildren());
    }

    public function testRunGivesTheResultAndAlwaysReleases(): void
    {
        $lock = new Lock($this->connect(), $this->root);

        $result = $lock->run(fn (Lock $given) => [$given, $given->isHeld(), count($this->rootChildren())]);
        self::assertSame([[$lock, true, 1], []], [$result, $this->rootChildren()]);

        self::thrown(DomainException::class, static fn () => $lock->run(static fn () => throw new DomainException()));
        self::assertSame([], $this->rootChildren());
    }

    public function testHolderMayEnterAgain(): void
    {
        $lock = new Lock($this->connect(), $this->root);
        $lock->acquire();
        $token = $lock->fencingToken();

        self::assertSame($token, $lock->run(static fn () => $lock->fencingToken()));
        self::assertTrue($lock->tryAcquire());

        $lock->release();
        self::assertSame([true, 1], [$lock->isHeld(), count($this->rootChildren())]);
        $lock->release();
        self::assertSame([false, 0], [$lock->isHeld(), count($this->rootChildren())]);
    }

    /** @dataProvider sessions */
    public function testEndlessWaitForALockOfTheSameProcessThrows(int $persistent): void
    {
        $child = $this->php(<<<'PHP'
            $lock = fn () => new ZooKeeper\Lock(new ZooKeeper($host, options: ['persistent' => $persistent]), $root);
            $lock()->acquire();
            say($lock()->tryAcquire(0.05));
            try {
                $lock()->acquire();
            } catch (ZookeeperException $error) {
                say($error->getCode());
            }
            hear();
            PHP, ['persistent' => $persistent]);

        self::assertSame([false, ZooKeeper::INVALIDSTATE], [$child->receive(), $child->receive()]);
        self::assertCount(1, $this->rootChildren());
    }

    public function testOwnLockIsRecognisedUnderAnotherAddressOfItsEnsemble(): void
    {
        (new Lock($this->connect(), $this->root))->acquire();
        $lock = new Lock($this->connect($this->proxy()->address), $this->root);

        $error = self::thrown(ZookeeperException::class, $lock->acquire(...));

        self::assertSame(ZooKeeper::INVALIDSTATE, $error->getCode());
    }

    /**
     * @testWith ["Lock($zk, $root)", "acquire", "release"]
     *           ["Semaphore($zk, $root, 1)", "acquire", "release"]
     *           ["Election($zk, $root)", "awaitLeadership", "leave"]
     */
    public function testSamePathOnAnotherEnsembleIsAnotherLock(string $recipe, string $take, string $letGo): void
    {
        $first = $this->server->address;
        $this->useOwnServer();
        $make = "\$make = fn (ZooKeeper \$zk) => new ZooKeeper\\$recipe;";
        $rival = $this->php("$make (\$it = \$make(new ZooKeeper(\$host)))->$take(); say(1); hear(); \$it->$letGo();");
        $rival->receive();
        $waiter = $this->php(
            "$make \$make(new ZooKeeper(\$first))->$take(); \$make(new ZooKeeper(\$host))->$take(); say('both');",
            ['first' => $first],
        );
        $this->eventually(fn () => count($this->ephemerals()) > 1, 'the wait');
        self::assertNull($waiter->pollLine(0.2));

        $rival->finish();

        self::assertSame('both', $waiter->receive());
    }

    public static function sessions(): array
    {
        return ['one session' => [1], 'two sessions' => [0]];
    }

    public function testHeldLockOutlivesItsVariablesUntilClose(): void
    {
        $zk = new ZooKeeper($this->server->address, options: ['persistent' => 0]);
        $weak = WeakReference::create($zk);
        (new Lock($zk, $this->root))->acquire();

        unset($zk);
        gc_collect_cycles();

        self::assertCount(1, $this->rootChildren());
        $weak->get()->close();
        self::assertSame([], $this->rootChildren());
        self::assertNull($weak->get());
    }

    public function testTokensRiseThoughTheParentIsDeletedBetweenAttempts(): void
    {
        $lock = new Lock($this->connect(), "$this->root/locks/job");
        $previous = 0;

        for ($attempt = 0; $attempt < 3; $attempt++) {
            $token = $lock->run(static fn () => $lock->fencingToken(), 10.0);
            self::assertGreaterThan($previous, $token);
            $previous = $token;
            $this->observer->deleteRecursive($this->root);
        }
    }

    public function testParentsAreContainersThatMayBeReapedAtAnyMoment(): void
    {
        $eagerReaper = ['-Dznode.container.checkIntervalMs=1', '-Dznode.container.maxPerMinute=9999999'];
        $this->useOwnServer(new Server(jvm: $eagerReaper));
        $lock = new Lock($this->connect(), "$this->root/a/b/job");

        for ($attempt = 0; $attempt < 200; $attempt++) {
            self::assertTrue($lock->run(static fn () => $lock->isHeld(), 10.0));
            // Pauses of 0 to 4 ms let the reaper strike at different steps.
            usleep($attempt % 20 * 200);
        }

        $this->eventuallySame([], $this->rootChildren(...));
    }
}
