<?php

declare(strict_types=1);

namespace ZkRs\Tests\Recipes;

use ZkRs\Tests\Harness\Server;

/** A release wakes only those who may now go, by the server's own count of the watches that it fired. */
final class WakeUpTest extends RecipeTestCase
{
    private static ?Server $counting = null;

    public static function tearDownAfterClass(): void
    {
        self::$counting?->stop();
    }

    protected function setUp(): void
    {
        parent::setUp();
        $this->awaitWatches(0);
    }

    protected function defaultServer(): Server
    {
        return (self::$counting ??= new Server())->start();
    }

    public function testWithTwoHundredWaitersOneReleaseWakesOne(): void
    {
        $holder = $this->participant('($lock = new ZooKeeper\Lock($zk, $path))->acquire()');
        $waiters = $this->php(<<<'PHP'
            for ($i = 0; $i < 200; $i++) {
                if (pcntl_fork() === 0) {
                    (new ZooKeeper\Lock(new ZooKeeper($host, null, 60_000), $path))->acquire();
                    say('held');
                    break;
                }
            }
            hear();
            PHP, ['path' => $this->path]);
        // The holder watches its own node too.
        $this->awaitWatches(201);

        $fired = $this->firedBy(static function () use ($holder, $waiters): void {
            $holder->run('$lock->release()');
            self::assertSame('held', $waiters->receive());
        });

        self::assertSame(2, $fired, 'the holder\'s own and one waiter\'s');
        $this->awaitWatches(200);
        self::assertCount(200, $this->server->ephemerals());
    }

    public function testWriterWakesTheReadersBeforeTheNextWriterAndNobodyElse(): void
    {
        $all = $this->participants(6, '$lock = new ZooKeeper\ReadWriteLock($zk, $path)');
        $all[0]->run('$lock->writeLock()->acquire()');
        foreach ([1 => 'read', 'read', 'write', 'read', 'write'] as $number => $side) {
            $all[$number]->beginWaiting("\$lock->{$side}Lock()->acquire()");
        }
        $this->awaitWatches(6);

        $fired = $this->firedBy(static function () use ($all): void {
            $all[0]->run('$lock->writeLock()->release()');
            $all[1]->result();
            $all[2]->result();
        });

        self::assertSame(3, $fired, 'the holder\'s own and two readers\'');
        $this->awaitWatches(5);
    }

    /** @dataProvider lines */
    public function testOnlyTheFirstInLineIsWoken(string $block, string $wait, string $unblock, int $watches): void
    {
        $other = $this->participant($block);
        $waiters = $this->participants(5, '');
        foreach ($waiters as $waiter) {
            $waiter->beginWaiting($wait);
        }
        $this->awaitWatches($watches);
        $furtherBack = array_slice($waiters, 2);
        $watched = static fn (): array => array_map(static fn (Participant $one) => $one->watches(), $furtherBack);
        $before = $watched();

        $other->run($unblock);

        self::assertTrue($waiters[0]->result());
        self::assertTrue($waiters[1]->isStillWaiting());
        // Each watches one node, that of the waiter before it, and that node has not stirred.
        self::assertSame($before, $watched());
        foreach ($before as $position => $paths) {
            self::assertCount(1, $paths);
            self::assertContains($paths[0], $waiters[$position + 1]->nodes());
        }
    }

    public static function lines(): array
    {
        return [
            'semaphore' => [
                '($lease = new ZooKeeper\Semaphore($zk, $path, 1))->acquire()',
                '(new ZooKeeper\Semaphore($zk, $path, 1))->tryAcquire(600)',
                '$lease->release()',
                6,
            ],
            'election' => [
                '($election = new ZooKeeper\Election($zk, $path))->awaitLeadership()',
                '(new ZooKeeper\Election($zk, $path))->awaitLeadership()',
                '$election->leave()',
                6,
            ],
            'queue' => [
                '',
                '(new ZooKeeper\Queue($zk, $path))->consume(fn () => null)',
                '(new ZooKeeper\Queue($zk, $path))->put("item")',
                6,
            ],
        ];
    }

    private function awaitWatches(int $count): void
    {
        $this->eventuallySame($count, fn (): int => (int) $this->server->metrics()['zk_watch_count']);
    }

    private function firedBy(callable $action): int
    {
        $fired = function (): int {
            // The server counts after it has notified, and before it answers a later write.
            $this->observer->set($this->root, '');
            $metrics = $this->server->metrics();
            $sum = static fn (string $event): int => (int) $metrics["zk_sum_node_{$event}_watch_count"];
            return array_sum(array_map($sum, ['created', 'deleted', 'changed', 'children']));
        };
        $before = $fired();
        $action();
        return $fired() - $before;
    }
}
