<?php

declare(strict_types=1);

namespace ZkRs\Tests\Recipes;

use DomainException;
use ZkRs\Tests\Harness\Opcode;
use ZooKeeper\Queue;
use ZookeeperConnectionException;

/** Items go in once, come out in order, and stay until a consumer is done with them. */
final class QueueTest extends RecipeTestCase
{
    private const QUEUE = '$queue = new ZooKeeper\Queue($zk, $path)';
    /** Says the item, and works on it until the test sends a value. */
    private const WORK = '$queue->consume(function (string $item) { say(["value" => $item]); hear(); })';

    public function testItemsComeOutInOrderAndUnchanged(): void
    {
        $queue = new Queue($this->connect(), $this->path);
        $items = ['', "bin\0\xff", ...array_map('strval', range(1, 12))];

        array_map($queue->put(...), $items);

        self::assertSame($items, self::drain($queue));
        self::assertSame([], $this->items());
        $this->awaitEphemerals(0);
    }

    public function testEachItemOfSeveralProducersGoesToOneOfSeveralConsumers(): void
    {
        $consumers = $this->participants(3, self::QUEUE . '; $got = []');
        foreach ($consumers as $consumer) {
            $consumer->beginWaiting(<<<'PHP'
                (function () use ($queue, &$got) {
                    while (end($got) !== 'stop') {
                        $queue->consume(function (string $item) use (&$got) { $got[] = $item; });
                    }
                    return $got;
                })()
                PHP);
        }

        $producers = $this->participants(2, self::QUEUE);
        self::askAll($producers, 'array_map(fn (int $i) => $queue->put((string) ($number * 50 + $i)), range(1, 50))');
        $producers[0]->run('array_map($queue->put(...), ["stop", "stop", "stop"])');

        $got = array_merge(...array_map(static fn (Participant $one): array => $one->result(), $consumers));
        sort($got, SORT_NATURAL);
        self::assertSame([...array_map('strval', range(1, 100)), 'stop', 'stop', 'stop'], $got);
        self::assertSame([], $this->items());
    }

    public function testSlowConsumerDoesNotHoldUpLaterItems(): void
    {
        $slow = $this->participant(self::QUEUE . '; $queue->put("first"); $queue->put("second")');

        self::assertSame('first', $slow->ask(self::WORK));

        self::assertSame(['second'], self::drain(new Queue($this->connect(), $this->path)));
    }

    public function testItemOfAKilledConsumerGoesToOneThatWaits(): void
    {
        [$doomed, $heir] = $this->participants(2, self::QUEUE);
        self::assertSame('item', $doomed->run('$queue->put("item")')->ask(self::WORK));
        self::assertTrue($heir->beginWaiting(self::WORK)->isStillWaiting());

        $doomed->kill();

        self::assertSame('item', $heir->result());
    }

    public function testExpiredConsumerSharesItsItemAndLeavesTheHeirsClaimAlone(): void
    {
        [$expired, $heir] = $this->participants(2, self::QUEUE);
        self::assertSame('item', $expired->run('$queue->put("item")')->ask(self::WORK));

        $expired->expire();
        self::assertSame('item', $heir->ask(self::WORK));
        $expired->process->send();

        self::assertTrue($expired->result());
        self::assertSame([], $this->items());
        self::assertCount(1, preg_grep("~/claims/qn-~", $heir->nodes()));
        $heir->process->send();
        self::assertTrue($heir->result());
        $expired->run('$queue->put("a lost claim blocks no write")');
    }

    public function testItemWhoseWorkThrowsIsStillTheFirst(): void
    {
        $queue = new Queue($this->connect(), $this->path);
        $queue->put('first');
        $queue->put('second');

        self::thrown(DomainException::class, fn () => $queue->consume(fn () => throw new DomainException()));

        self::assertSame([], $this->ephemerals());
        self::assertSame(['first', 'second'], self::drain($queue));
    }

    /**
     * @testWith ["throws"]
     *           ["dies"]
     */
    public function testItemThatIsGivenBackGoesBeforeTheBacklogOfAnotherConsumer(string $fate): void
    {
        $queue = new Queue($this->connect(), $this->path);
        array_map($queue->put(...), ['1', '2', '3', '4']);
        $failing = $this->participant(self::QUEUE);
        self::assertSame('1', $failing->ask(str_replace('hear();', 'hear(); throw new Exception();', self::WORK)));
        $queue->consume(static fn (string $item) => self::assertSame('2', $item));

        $fate === 'dies' ? $failing->kill() : $failing->process->send();
        $this->awaitEphemerals(0);

        self::assertSame(['1', '3', '4'], self::drain($queue));
    }

    /**
     * @testWith [true]
     *           [false]
     */
    public function testIdleConsumerThatIsBusyInACallbackKeepsNoItemFromTheOthers(bool $isFirstInLine): void
    {
        $ahead = $isFirstInLine ? null : $this->participant(self::QUEUE)->beginWaiting(self::WORK);
        $busy = $this->participant(self::QUEUE . <<<'PHP'
            ; $own = new ZooKeeper($host, options: ['persistent' => 0]);
            $own->exists("$root/ring", function () { say(['value' => 'busy']); hear(); })
            PHP)->beginWaiting(self::WORK);
        $idle = $this->participant(self::QUEUE)->beginWaiting(self::WORK);
        $queue = new Queue($this->connect(), $this->path);
        $this->observer->create("$this->root/ring");
        self::assertSame('busy', $busy->result());
        $ahead?->kill();

        $queue->put('first');

        self::assertSame('first', $idle->result());
        $busy->process->send();
        $this->eventually($busy->nodes(...), 'the busy one to line up again');
        $queue->put('second');
        self::assertSame('second', $busy->result());
    }

    /**
     * @testWith [true]
     *           [false]
     */
    public function testPutWhoseReplyIsLostForGoodNamesTheQueue(bool $isNew): void
    {
        $proxy = $this->proxy();
        $queue = new Queue($this->connect($proxy->address, options: ['connect_timeout' => 500]), $this->path);
        $isNew || $queue->put('first');
        $proxy->dropReply($isNew ? Opcode::ANY_CREATE : Opcode::MULTI, '/claims', thenRefuse: true);

        $error = self::thrown(ZookeeperConnectionException::class, static fn () => $queue->put('second'));

        self::assertSame($this->path, $error->getPath());
        self::assertDoesNotMatchRegularExpression('/claims|qn-|receipt/', $error->getMessage());
    }

    /**
     * @testWith ["dropReply"]
     *           ["dropRequest"]
     */
    public function testPutAddsOneItemThoughItIsConsumedDuringTheOutage(string $fault): void
    {
        $proxy = $this->proxy();
        $queue = new Queue($this->connect(), $this->path);
        $queue->put('first');
        $producer = $this->participant(self::QUEUE, ['host' => $proxy->address]);

        $proxy->$fault(Opcode::MULTI, 'precious', thenRefuse: true);
        $producer->begin('$queue->put("precious")');
        $this->eventually($proxy->faults(...), 'the fault');
        $meanwhile = self::drain($queue);
        $proxy->heal();
        $producer->result();

        self::assertSame(['first', 'precious'], [...$meanwhile, ...self::drain($queue)]);
    }

    public function testConsumerWorksOnceThroughLostRepliesToItsClaimAndItsDelete(): void
    {
        $proxy = $this->proxy();
        $queue = new Queue($this->connect($proxy->address), $this->path);
        $queue->put('item');

        $proxy->dropReply(Opcode::ANY_CREATE, '/claims/qn-');
        $proxy->dropReply(Opcode::DELETE, '/recipe/qn-');

        self::assertSame(['item'], self::drain($queue));
        self::assertSame(2, $proxy->faults());
        $this->awaitEphemerals(0);
    }

    /**
     * @testWith ["exit(0)"]
     *           ["return"]
     *           ["throw new Exception()"]
     */
    public function testChildForkedByTheWorkLeavesTheItemAndTheClaimToItsParent(string $ending): void
    {
        $consumer = $this->php(<<<PHP
            \$queue = new ZooKeeper\Queue(new ZooKeeper(\$host), \$path);
            \$queue->put('item');
            try {
                \$queue->consume(function () {
                    if (pcntl_fork() === 0) {
                        $ending;
                    }
                    pcntl_wait(\$status);
                    say(\$status);
                    hear();
                });
            } catch (Exception) {
            }
            PHP, ['path' => $this->path]);

        self::assertSame(0, $consumer->receive());
        self::assertCount(1, $this->items());
        self::assertSame($this->items(), $this->observer->getChildren("$this->path/claims"));
        $consumer->finish();
        self::assertSame([], $this->items());
    }

    /** @return list<string> */
    private static function drain(Queue $queue): array
    {
        $items = new \ArrayObject();
        while ($queue->consume($items->append(...), 0)) {
            // The callback has done the work.
        }
        return $items->getArrayCopy();
    }

    /** @return list<string> The names of the items on the server. */
    private function items(): array
    {
        return array_values(preg_grep('/^qn-/', $this->observer->getChildren($this->path)));
    }
}
