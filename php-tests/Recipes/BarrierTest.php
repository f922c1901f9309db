<?php

declare(strict_types=1);

namespace ZkRs\Tests\Recipes;

use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\Process;
use ZooKeeper\Barrier;
use ZookeeperInterruptedException;

/** Barrier and DoubleBarrier. */
final class BarrierTest extends RecipeTestCase
{
    private const SINGLE = '$barrier = new ZooKeeper\Barrier($zk, $path)';
    private const PAIR = '$barrier = new ZooKeeper\DoubleBarrier($zk, $path, 2)';
    private const TRIO = '$barrier = new ZooKeeper\DoubleBarrier($zk, $path, 3)';

    public function testBarrierOutlastsItsRaiserAndLetsAllGoAtOnce(): void
    {
        $raiser = $this->participant(self::SINGLE . '; $barrier->raise(); $barrier->raise()');
        $waiters = $this->participants(3, self::SINGLE);
        array_map(static fn (Participant $one) => $one->beginWaiting('$barrier->wait()'), $waiters);

        $raiser->kill();
        $this->observer->set($this->path, 'a change is no lowering');
        self::assertTrue($waiters[0]->isStillWaiting());
        (new Barrier($this->connect(), $this->path))->lower();

        self::assertSame([true, true, true], array_map(static fn (Participant $one) => $one->result(), $waiters));
    }

    public function testWaiterGoesThoughTheBarrierIsRaisedAgainAtOnce(): void
    {
        $waiter = $this->participant(self::SINGLE . '; $barrier->raise()')->beginWaiting('$barrier->wait()');

        $this->connect()->transaction()->delete($this->path)->create($this->path, '')->commit();

        self::assertTrue($waiter->result());
    }

    public function testRaiseAndLowerSurviveLostReplies(): void
    {
        $proxy = $this->proxy();
        $barrier = new Barrier($this->connect($proxy->address), $this->path);

        $proxy->dropReply(Opcode::ANY_CREATE, '/recipe');
        $barrier->raise();
        self::assertFalse($barrier->wait(0));
        $proxy->dropReply(Opcode::DELETE);
        $barrier->lower();
        $barrier->lower();

        self::assertFalse($this->observer->exists($this->path));
        self::assertSame(2, $proxy->faults());
    }

    public function testMembersStartTogetherAndFinishTogether(): void
    {
        $all = $this->participants(3, self::TRIO);

        foreach (['enter' => [0, 1, 2], 'leave' => [1, 0, 2]] as $step => [$first, $second, $last]) {
            $all[$first]->beginWaiting("\$barrier->$step()");
            $all[$second]->beginWaiting("\$barrier->$step()");
            self::assertTrue($all[$first]->isStillWaiting() && $all[$second]->isStillWaiting(), $step);
            self::assertTrue($all[$last]->ask("\$barrier->$step()"));
            self::assertTrue($all[$first]->result() && $all[$second]->result());
        }

        self::assertSame([], $this->observer->getChildren($this->path));
    }

    public function testBarrierKeepsItsMembersInStepRoundAfterRound(): void
    {
        $all = $this->participants(3, self::TRIO . '; $done = new ZooKeeper\Counter($zk, "$root/done")');

        $seen = self::askAll($all, <<<'PHP'
            array_map(function () use ($barrier, $done) {
                $barrier->enter();
                $done->add();
                $barrier->leave();
                return $done->get();
            }, range(1, 20))
            PHP);

        self::assertSame(array_fill(0, 3, range(3, 60, 3)), $seen);
    }

    public function testLateMemberWaitsForTheNextRoundEvenWhileTheLastOfThisOneIsLeaving(): void
    {
        $proxy = $this->proxy();
        $oldest = $this->participant(self::PAIR, ['host' => $proxy->address])->beginWaiting('$barrier->enter()');
        [$second, $late] = $this->participants(2, self::PAIR);
        self::assertTrue($second->ask('$barrier->enter()') && $oldest->result());
        self::assertTrue($late->beginWaiting('$barrier->enter()')->isStillWaiting());

        // Its first delete, be that of its own node or of `ready`, which the other member may delete instead.
        $proxy->holdReplies([Opcode::DELETE, Opcode::MULTI]);
        $second->begin('$barrier->leave()');
        $oldest->begin('$barrier->leave()');
        $this->eventually($proxy->faults(...), 'the end of the round');
        self::assertTrue($late->isStillWaiting());
        $proxy->releaseReplies();

        self::assertTrue($oldest->result() && $second->result());
        self::assertTrue($second->ask('$barrier->enter()') && $late->result());
    }

    /**
     * @testWith ["kill", 0]
     *           ["kill", 2]
     *           ["expire", 0]
     *           ["expire", 2]
     */
    public function testOthersFinishWithoutAMemberThatIsGoneAndCanStartAgain(string $fate, int $position): void
    {
        $all = $this->enterInOrder(3, self::TRIO);
        [$gone] = array_splice($all, $position, 1);
        array_map(static fn (Participant $one) => $one->begin('$barrier->leave()'), $all);
        self::assertTrue($all[0]->isStillWaiting());

        $gone->$fate();

        self::assertTrue($all[0]->result() && $all[1]->result());
        $all[] = $fate === 'kill'
            ? $this->participant(self::TRIO)
            : $gone->run('$barrier->leave(); $zk->set($root, "a lost place blocks no write")');
        self::assertSame([true, true, true], self::askAll($all, '$barrier->enter()'));
    }

    public function testRoundThatCrashedAsAWholeAdmitsNobodyLater(): void
    {
        array_map(static fn (Participant $one) => $one->kill(), $this->enterInOrder(2, self::PAIR));
        $all = $this->participants(2, self::PAIR);

        self::assertFalse($all[0]->ask('$barrier->enter(0.05)'));
        self::assertSame([true, true], self::askAll($all, '$barrier->enter()'));
    }

    /**
     * @testWith [0]
     *           [1]
     */
    public function testMemberWhoseLeaveTimesOutHasLeftAllTheSame(int $position): void
    {
        $all = $this->enterInOrder(2, self::PAIR);

        self::assertFalse($all[$position]->ask('$barrier->leave(0.05)'));

        self::assertSame([], $all[$position]->nodes());
        self::assertTrue($all[1 - $position]->ask('$barrier->leave(0)'));
    }

    public function testSignalEndsTheWaitToLeave(): void
    {
        [$oldest] = $this->enterInOrder(2, self::PAIR . '; pcntl_signal(SIGTERM, fn () => null)');
        $oldest->begin('$barrier->leave()');
        $this->eventually(static fn () => preg_grep('/-member$/', $oldest->watches()), 'it to wait for the other');

        $oldest->process->signal(Process::SIGTERM);

        self::assertSame(ZookeeperInterruptedException::class, $oldest->thrown());
        $this->eventuallySame([], $oldest->nodes(...));
    }

    /** @return list<Participant> The oldest member first. */
    private function enterInOrder(int $count, string $setUp): array
    {
        $all = $this->participants($count, $setUp);
        array_map(static fn (Participant $one) => $one->beginWaiting('$barrier->enter()'), $all);
        array_map(static fn (Participant $one) => self::assertTrue($one->result()), $all);
        return $all;
    }
}
