<?php

declare(strict_types=1);

namespace ZkRs\Tests\Recipes;

use ZkRs\Tests\Harness\Process;
use ZkRs\Tests\Harness\Wait;
use ZookeeperConnectionException;
use ZookeeperInterruptedException;
use ZookeeperLockTimeoutException;
use ZookeeperOperationTimeoutException;

/** What holds for every recipe that waits for other processes. */
final class WaitingTest extends RecipeTestCase
{
    /**
     * Per recipe: the waiter's call, what another process does to make it wait, and to let it go, and
     * what the waiter calls when it has had enough. Mutual waiters let each other go.
     */
    private const RECIPES = [
        'lock' => [
            'wait' => '(new ZooKeeper\Lock($zk, $path))->tryAcquire($timeout)',
            'block' => '($lock = new ZooKeeper\Lock($zk, $path))->acquire()',
            'unblock' => '$lock->release()',
        ],
        'read lock' => [
            'wait' => '(new ZooKeeper\ReadWriteLock($zk, $path))->readLock()->tryAcquire($timeout)',
            'block' => '($lock = (new ZooKeeper\ReadWriteLock($zk, $path))->writeLock())->acquire()',
            'unblock' => '$lock->release()',
        ],
        'write lock' => [
            'wait' => '(new ZooKeeper\ReadWriteLock($zk, $path))->writeLock()->tryAcquire($timeout)',
            'block' => '($lock = (new ZooKeeper\ReadWriteLock($zk, $path))->readLock())->acquire()',
            'unblock' => '$lock->release()',
        ],
        'semaphore' => [
            'wait' => '(new ZooKeeper\Semaphore($zk, $path, 2))->tryAcquire($timeout)',
            'block' => 'for ($i = 0; $i < 2; $i++) ($lease = new ZooKeeper\Semaphore($zk, $path, 2))->acquire()',
            'unblock' => '$lease->release()',
        ],
        'election' => [
            'wait' => '($election = new ZooKeeper\Election($zk, $path))->awaitLeadership($timeout)',
            'block' => '($election = new ZooKeeper\Election($zk, $path))->awaitLeadership()',
            'unblock' => '$election->leave()',
            'giveUp' => '$election->leave()',
        ],
        'barrier' => [
            'wait' => '(new ZooKeeper\Barrier($zk, $path))->wait($timeout)',
            'block' => '($barrier = new ZooKeeper\Barrier($zk, $path))->raise()',
            'unblock' => '$barrier->lower()',
        ],
        'double barrier' => [
            'wait' => '(new ZooKeeper\DoubleBarrier($zk, $path, 2))->enter($timeout)',
            'unblock' => '(new ZooKeeper\DoubleBarrier($zk, $path, 2))->enter()',
            'isMutual' => true,
        ],
        'queue' => [
            'wait' => '(new ZooKeeper\Queue($zk, $path))->consume(fn () => null, $timeout)',
            'unblock' => '(new ZooKeeper\Queue($zk, $path))->put("item")',
        ],
    ];

    public static function recipes(): array
    {
        $defaults = ['block' => '', 'giveUp' => '', 'isMutual' => false];
        return array_map(static fn (array $recipe): array => [$recipe + $defaults], self::RECIPES);
    }

    /** @dataProvider recipes */
    public function testTimeoutGivesFalseAndLeavesNothingBehind(array $recipe): void
    {
        $this->participant($recipe['block']);
        $waiter = $this->participant();

        foreach ([0.0, 0.1] as $timeout) {
            $began = Wait::now();
            self::assertFalse($waiter->run("\$timeout = $timeout")->ask($recipe['wait']));
            self::assertGreaterThanOrEqual($timeout, Wait::now() - $began);
            $this->assertWithdrawn($waiter->run($recipe['giveUp']));
        }
    }

    /** @dataProvider recipes */
    public function testZeroTimeoutSucceedsWhenThereIsNothingToWaitFor(array $recipe): void
    {
        $other = $this->participant($recipe['block']);
        $recipe['isMutual'] ? $other->beginWaiting($recipe['unblock']) : $other->run($recipe['unblock']);

        self::assertTrue($this->participant('$timeout = 0')->ask($recipe['wait']));
    }

    /** @dataProvider recipes */
    public function testWaitLastsThroughACutLinkAndAnExpiry(array $recipe): void
    {
        $proxy = $this->proxy();
        $other = $this->participant($recipe['block']);
        $waiter = $this->waiter($recipe, vars: ['host' => $proxy->address]);

        $proxy->cut();
        $this->eventually(static fn (): bool => $proxy->connections() > 1, 'the reconnect');
        $waiter->expire();
        $this->eventually(static fn (): bool => count($proxy->sessions()) > 1, 'a new session');
        self::assertTrue($waiter->isStillWaiting());
        $other->run($recipe['unblock']);

        self::assertTrue($waiter->result());
    }

    /** @dataProvider recipes */
    public function testKilledWaiterDoesNotHoldUpTheNext(array $recipe): void
    {
        $other = $this->participant($recipe['block']);
        $doomed = $this->waiter($recipe);
        $next = $recipe['isMutual'] ? null : $this->waiter($recipe);

        $doomed->kill();
        $next ??= $this->waiter($recipe);

        self::assertTrue($next->isStillWaiting());
        $other->run($recipe['unblock']);

        self::assertTrue($next->result());
    }

    /** @dataProvider recipes */
    public function testSignalEndsTheWait(array $recipe): void
    {
        $this->participant($recipe['block']);
        $waiter = $this->waiter($recipe, <<<'PHP'
            pcntl_async_signals(true);
            pcntl_signal(SIGTERM, function () use (&$handled) { $handled = true; })
            PHP);

        $waiter->process->signal(Process::SIGTERM);

        self::assertSame(ZookeeperInterruptedException::class, $waiter->thrown());
        self::assertTrue($waiter->ask('$handled'));
        $this->assertWithdrawn($waiter->run($recipe['giveUp']));
    }

    /** @dataProvider recipesAndEnds */
    public function testCallbackRunsDuringTheWaitAndEndsItByEndingTheConnection(array $recipe, string $end): void
    {
        $this->participant($recipe['block']);
        // The watch is on another session, so that it is not taken for a trace of the wait.
        $waiter = $this->waiter($recipe, <<<PHP
            \$own = new ZooKeeper(\$host, options: ['persistent' => 0]);
            \$own->exists("\$root-stop", fn () => $end)
            PHP);

        $this->observer->create("$this->root-stop");

        self::assertSame(ZookeeperConnectionException::class, $waiter->thrown());
        $this->assertWithdrawn($waiter);
    }

    public static function recipesAndEnds(): iterable
    {
        foreach (self::recipes() as $name => [$recipe]) {
            yield "$name, close()" => [$recipe, '$zk->close()'];
            // The second object keeps the session, so that the client comes back to the very same one.
            yield "$name, connect()" => [$recipe, '[new ZooKeeper($host), $zk->connect($host)]'];
        }
    }

    public function testChildThatReturnsFromAForkingCallbackLeavesTheWaitToItsParent(): void
    {
        $recipe = self::recipes()['write lock'][0];
        $other = $this->participant($recipe['block']);
        $waiter = $this->waiter($recipe, <<<'PHP'
            $own = new ZooKeeper($host, options: ['persistent' => 0]);
            $own->exists("$root-fork", fn () => pcntl_fork())
            PHP);
        $nodes = $this->ephemerals();

        $this->observer->create("$this->root-fork");

        self::assertSame(ZookeeperConnectionException::class, $waiter->thrown(), 'in the child');
        self::assertEqualsCanonicalizing($nodes, $this->ephemerals());
        $other->run($recipe['unblock']);
        self::assertTrue($waiter->result(), 'in the parent');
    }

    public function testEveryWaitGivesUpAfterASessionTimeoutWithoutAConnection(): void
    {
        $proxy = $this->proxy();
        $waiters = [];
        foreach (self::recipes() as $name => [$recipe]) {
            $vars = ['path' => "$this->path/$name"];
            $this->participant($recipe['block'], $vars);
            $vars += ['host' => $proxy->address, 'timeoutMs' => 2000, 'options' => ['connect_timeout' => 2000]];
            $waiters[$name] = $this->waiter($recipe, vars: $vars);
        }

        $proxy->refuse();

        foreach ($waiters as $name => $waiter) {
            self::assertSame(ZookeeperConnectionException::class, $waiter->thrown(), $name);
        }
    }

    /**
     * The session is a minute long, so a call that waited for the link to count as broken would outlast the test.
     *
     * @dataProvider recipesAndMoments
     */
    public function testWaitEndsOnASilentLinkAndItsNodeGoesLater(array $recipe, bool $whileQueued): void
    {
        $proxy = $this->proxy();
        $this->participant($recipe['block']);
        $waiter = $this->participant('$timeout = 1.0', ['host' => $proxy->address, 'timeoutMs' => 60_000]);

        $whileQueued && $waiter->beginWaiting($recipe['wait']);
        $proxy->blackHole();
        $whileQueued || $waiter->begin($recipe['wait']);

        self::assertFalse($waiter->result());
        $proxy->heal();
        $this->assertWithdrawn($waiter->run($recipe['giveUp'])->run('$zk->sync("/")'));
        self::assertSame(1, $proxy->connections());
    }

    public static function recipesAndMoments(): iterable
    {
        foreach (self::recipes() as $name => [$recipe]) {
            yield "$name, from the start" => [$recipe, false];
            yield "$name, while queued" => [$recipe, true];
        }
    }

    /** @dataProvider recipes */
    public function testShortTimeoutSucceedsOnASlowLinkThatIsNotYetConnected(array $recipe): void
    {
        $other = $this->participant($recipe['block']);
        $recipe['isMutual'] ? $other->beginWaiting($recipe['unblock']) : $other->run($recipe['unblock']);
        $proxy = $this->proxy();
        $proxy->delay(0.05);

        $waiter = $this->php(
            "\$zk = new ZooKeeper(\$host); say({$recipe['wait']});",
            ['host' => $proxy->address, 'path' => $this->path, 'timeout' => 0.01],
        );

        self::assertTrue($waiter->receive());
    }

    public function testWaitWithNoTimeoutThrowsAtTheTimeLimitOfAWebRequest(): void
    {
        $waits = ['events' => 'ZooKeeper::wait()'];
        foreach (self::recipes() as $name => [$recipe]) {
            $this->participant($recipe['block'], ['path' => "$this->path/$name"]);
            $waits[$name] = str_replace('tryAcquire', 'acquire', $recipe['wait']);
        }
        $this->awaitEphemerals(6);
        $fpm = $this->fpm(count($waits), ini: ['max_execution_time' => 1]);

        foreach ($waits as $name => $wait) {
            $requests[$name] = $fpm->begin(<<<PHP
                [\$zk, \$path, \$timeout] = [new ZooKeeper(\$host), '$this->path/$name', null];
                try {
                    say($wait);
                } catch (ZookeeperException \$error) {
                    \$zk->sync('/');
                    say([\$error::class, \$error->getMessage(), \$zk->getEphemerals()]);
                }
                PHP);
        }

        foreach ($requests as $name => $request) {
            [$class, $message, $nodes] = $request->wait()->json();
            $isLock = str_contains($waits[$name], 'acquire');
            $expected = $isLock ? ZookeeperLockTimeoutException::class : ZookeeperOperationTimeoutException::class;
            self::assertSame([$expected, []], [$class, $nodes], $name);
            self::assertStringContainsString('max_execution_time of 1 s', $message);
        }
    }

    private function waiter(array $recipe, string $setUp = '', array $vars = []): Participant
    {
        return $this->participant($setUp, $vars + ['timeout' => 600.0])->beginWaiting($recipe['wait']);
    }

    private function assertWithdrawn(Participant $waiter): void
    {
        $this->eventuallySame([[], []], static fn (): array => [$waiter->nodes(), $waiter->watches()]);
    }
}
