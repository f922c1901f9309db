<?php

declare(strict_types=1);

namespace ZkRs\Tests\Recipes;

use ZkRs\Tests\Harness\Opcode;
use ZooKeeper;
use ZooKeeper\Counter;
use ZookeeperException;

/** Every add() counts once. */
final class CounterTest extends RecipeTestCase
{
    private const COUNTER = '$counter = new ZooKeeper\Counter($zk, $path)';

    public function testConcurrentProcessesEachGetTheirOwnNumbers(): void
    {
        $all = $this->participants(4, self::COUNTER);

        $numbers = array_merge(...self::askAll($all, 'array_map(fn () => $counter->add(), range(1, 25))'));

        sort($numbers);
        self::assertSame(range(1, 100), $numbers);
        self::assertSame(pack('J', 100), $this->observer->get($this->path));
        $this->awaitEphemerals(0);
    }

    public function testValueOutlastsAnExpiryAForkAndAKill(): void
    {
        [$first, $second] = $this->participants(2, self::COUNTER);
        self::assertSame([0, 5], $first->ask('[$counter->get(), $counter->add(5)]'));
        $first->expire();
        $first->awaitNewSession();
        self::assertSame(-2, $first->ask('$counter->add(-7)'));
        self::assertSame(-1, $first->askFork('$counter->add()'));

        $first->begin('array_map(fn () => $counter->add(), range(1, 100_000))');
        $this->eventually(static fn (): bool => $second->ask('$counter->get()') > 10, 'some adds');
        $first->kill();

        [$before, $after] = $second->ask('[$counter->get(), $counter->add()]');
        self::assertSame($before + 1, $after);
        $this->eventuallySame([], fn (): array => $this->observer->getChildren($this->path));
    }

    /**
     * @testWith ["dropReply"]
     *           ["dropRequest"]
     */
    public function testAddCountsOnceThoughARivalAddsDuringTheOutage(string $fault): void
    {
        $proxy = $this->proxy();
        $rival = new Counter($this->connect(), $this->path);
        $rival->add(100);
        $adder = $this->participant(self::COUNTER, ['host' => $proxy->address]);

        $proxy->$fault(Opcode::MULTI, thenRefuse: true);
        $adder->begin('$counter->add()');
        $this->eventually($proxy->faults(...), 'the fault');
        // The same amount, so the value alone cannot tell whose add it was.
        $rivals = $rival->add();
        $proxy->heal();

        self::assertEqualsCanonicalizing([101, 102], [$rivals, $adder->result()]);
        self::assertSame(102, $rival->get());
    }

    public function testAddSaysSoWhenAnExpiryHasMadeItsOutcomeUnknown(): void
    {
        $proxy = $this->proxy();
        $adder = $this->participant(self::COUNTER . '; $counter->add()', ['host' => $proxy->address]);
        $this->awaitEphemerals(0);

        $proxy->dropReply(Opcode::MULTI, pack('J', 2), thenRefuse: true);
        $adder->begin(<<<'PHP'
            (function () use ($counter) {
                try {
                    return $counter->add();
                } catch (ZookeeperConnectionException $failure) {
                    return $failure->isOutcomeUnknown();
                }
            })()
            PHP);
        $this->eventually($proxy->faults(...), 'the fault');
        $adder->expire();
        $proxy->heal();

        self::assertTrue($adder->result());
        self::assertSame(2, $adder->ask('$counter->get()'));
    }

    public function testOverflowAndForeignDataAreRefusedAndChangeNothing(): void
    {
        $counter = new Counter($this->connect(), $this->path);
        $counter->add(PHP_INT_MAX);
        $refusal = static fn (): ZookeeperException => self::thrown(ZookeeperException::class, $counter->add(...));
        self::assertSame(ZooKeeper::BADARGUMENTS, $refusal()->getCode());
        self::assertSame(PHP_INT_MAX, $counter->get());

        $this->observer->set($this->path, '42');

        self::assertStringContainsString('2 bytes', $refusal()->getMessage());
        self::assertSame('42', $this->observer->get($this->path));
    }
}
