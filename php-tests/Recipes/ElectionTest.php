<?php

declare(strict_types=1);

namespace ZkRs\Tests\Recipes;

use ZkRs\Tests\Harness\Process;
use ZooKeeper;
use ZooKeeper\Election;
use ZookeeperException;
use ZookeeperInterruptedException;
use ZookeeperLockLostException;

/** One leader at a time, and who follows whom. */
final class ElectionTest extends RecipeTestCase
{
    private const JOIN = <<<'PHP'
        $election = new ZooKeeper\Election($zk, $path, 'p' . ($number ?? ''));
        $changes = [];
        $election->onChange(function (bool $leads) use (&$changes) { $changes[] = $leads; });
        $election->join()
        PHP;

    public function testParticipantsLeadInTheOrderOfJoining(): void
    {
        $all = $this->participants(3, self::JOIN);
        $onlooker = new Election($this->connect(), $this->path);
        $token = 0;

        foreach ($all as $number => $leader) {
            $this->awaitChanges([true], $leader);
            self::assertSame([$number], array_keys(array_filter(self::askAll($all, '$election->isLeader()'))));
            self::assertSame("p$number", $onlooker->leader());
            self::assertSame(array_slice(['p0', 'p1', 'p2'], $number), $onlooker->participants());
            self::assertGreaterThan($token, $token = $leader->ask('$election->fencingToken()'));
            $leader->run('$election->leave()');
            $this->awaitChanges([true, false], $leader);
        }

        self::assertNull($onlooker->leader());
        self::assertSame([], $this->ephemerals());
    }

    public function testExpiredLeaderHearsOfItAndJoinsAgainAtTheBackWithNoCallMade(): void
    {
        $proxy = $this->proxy();
        $old = $this->participant(self::JOIN, ['number' => 0, 'host' => $proxy->address]);
        $new = $this->participant(self::JOIN, ['number' => 1]);
        $this->awaitChanges([true], $old);

        // Cut off, or it could win its session back for a moment and hear of that too.
        $proxy->refuse();
        $old->expire();
        $proxy->heal();

        $this->eventuallySame(['p1', 'p0'], static fn () => $new->ask('$election->participants()'));
        $this->awaitChanges([true], $new);
        $this->awaitChanges([true, false], $old);
        self::assertSame(ZookeeperLockLostException::class, $old->begin('$election->fencingToken()')->thrown());
        self::assertTrue($old->ask('$zk->set($root, "a lost election blocks no write")'));
        $new->run('$election->leave()');
        $this->awaitChanges([true, false, true], $old);
    }

    public function testKilledParticipantsAreSkipped(): void
    {
        [$leader, $second, $third] = $this->participants(3, self::JOIN);
        $third->begin('$election->awaitLeadership()');

        $second->kill();
        self::assertTrue($third->isStillWaiting());
        $leader->kill();

        self::assertTrue($third->result());
        self::assertSame(['p2'], $third->ask('$election->participants()'));
    }

    public function testLeaderIsInDoubtDuringAnOutageAndKeepsItsTermAfterIt(): void
    {
        $proxy = $this->proxy();
        $leader = $this->participant(self::JOIN, ['host' => $proxy->address]);
        $this->awaitChanges([true], $leader);
        $token = $leader->ask('$election->fencingToken()');

        $proxy->refuse();
        $this->awaitChanges([true, false], $leader);
        self::assertFalse($leader->ask('$election->isLeader()'));
        $proxy->heal();

        $this->awaitChanges([true, false, true], $leader);
        self::assertSame($token, $leader->ask('$election->fencingToken()'));
    }

    public function testLeaderBehindABlackHoleStepsDownFirstAndJoinsAgainAfterALongOutage(): void
    {
        $proxy = $this->proxy();
        $vars = ['host' => $proxy->address, 'timeoutMs' => 1500, 'options' => ['connect_timeout' => 1500]];
        $cutOff = $this->participant(self::JOIN, $vars);
        self::assertTrue($cutOff->ask('$election->awaitLeadership()'));
        $rival = $this->participant(self::JOIN, ['number' => 1]);

        $proxy->blackHole();
        self::assertTrue($rival->ask('$election->awaitLeadership()'));
        self::assertFalse($cutOff->ask('$election->isLeader()'));
        $this->eventually(static fn () => $cutOff->ask('ZooKeeper::stats()[0]["expiries"]'), 'its own verdict');
        $proxy->heal();

        $this->eventuallySame(['p1', 'p'], static fn () => $rival->ask('$election->participants()'));
    }

    public function testLeaderWhoseNodeIsDeletedByHandJoinsAgain(): void
    {
        $leader = $this->participant(self::JOIN, ['timeoutMs' => 2000]);
        $this->awaitChanges([true], $leader);
        $token = $leader->ask('$election->fencingToken()');

        $this->observer->delete($this->ephemerals()[0]);

        $this->eventually(
            static fn () => $leader->ask("\$election->isLeader() && \$election->fencingToken() > $token"),
            'a new term',
        );
        self::assertContains(false, $leader->ask('$changes'));
    }

    public function testForkedChildIsNoLeaderAndMayJoinOnItsOwn(): void
    {
        $parent = $this->participant(self::JOIN . '; $election->awaitLeadership()');

        $child = $parent->askFork('[$election->isLeader(), $election->awaitLeadership(0), $election->participants()]');

        self::assertSame([false, false, ['p', 'p']], $child);
        self::assertSame([true, ['p']], $parent->ask('[$election->isLeader(), $election->participants()]'));
    }

    public function testJoinAndLeaveMayBeRepeated(): void
    {
        $election = new Election($this->connect(), $this->path);
        $election->leave();

        for ($round = 0; $round < 2; $round++) {
            $election->join();
            $election->join();
            self::assertTrue($election->awaitLeadership(20));
            self::assertSame([gethostname() . ':' . getmypid()], $election->participants());
            $election->leave();
            $election->leave();
            self::assertFalse($election->isLeader());
            self::assertSame([], $this->ephemerals());
        }
    }

    public function testEndlessWaitBehindALeaderOfTheSameProcessThrows(): void
    {
        (new Election($this->connect(), $this->path))->awaitLeadership();
        $second = new Election($this->connect(), $this->path);

        $refusal = self::thrown(ZookeeperException::class, $second->awaitLeadership(...));

        self::assertSame(ZooKeeper::INVALIDSTATE, $refusal->getCode());
    }

    /** @dataProvider joins */
    public function testSignalTakesBackOnlyAJoinThatTheWaitItselfMade(string $before, string $during, bool $stays): void
    {
        $leader = $this->participant(self::JOIN . '; $election->awaitLeadership()', ['number' => 0]);
        $waiter = $this->participant(<<<PHP
            pcntl_async_signals(true);
            pcntl_signal(SIGTERM, fn () => null);
            \$election = new ZooKeeper\Election(\$zk, \$path, 'p1');
            \$zk->exists("\$root/cue", function () use (\$election) { $during; say('waiting'); });
            $before
            PHP);
        // With the stream open, the callback can only run inside the wait.
        $waiter->run('$stream = ZooKeeper::eventStream(); $zk->create("$root/cue", "")');
        self::assertSame('waiting', $waiter->begin('$election->awaitLeadership()')->process->receive());

        $waiter->process->signal(Process::SIGTERM);

        self::assertSame(ZookeeperInterruptedException::class, $waiter->thrown());
        self::assertSame($stays ? ['p0', 'p1'] : ['p0'], $waiter->ask('$election->participants()'));
        $leader->run('$election->leave()');
        $this->eventuallySame($stays, static fn () => $waiter->ask('$election->isLeader()'));
        self::assertCount((int) $stays, $this->ephemerals());
    }

    public static function joins(): array
    {
        return [
            'joined by the wait' => ['', '', false],
            'joined by join()' => ['$election->join()', '', true],
            'joined by a wait that timed out' => ['$election->awaitLeadership(0.01)', '', true],
            'join() in a callback during the wait' => ['', '$election->join()', true],
        ];
    }

    public function testCallbackMayStepDown(): void
    {
        [$first, $modest, $last] = $this->participants(3, self::JOIN);
        $modest->run('$election->onChange(fn () => $election->leave())');

        $first->run('$election->leave()');

        $this->awaitChanges([true, false], $modest);
        $this->awaitChanges([true], $last);
    }

    /** @param list<bool> $expected */
    private function awaitChanges(array $expected, Participant $participant): void
    {
        $this->eventuallySame($expected, static fn (): array => $participant->ask('$changes'));
    }
}
