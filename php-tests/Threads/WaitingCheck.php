<?php

declare(strict_types=1);

namespace ZkRs\Tests\Threads;

use ZkRs\Tests\Harness\Opcode;
use ZooKeeper;
use ZookeeperLockTimeoutException;

/** One thread's wait or callback holds up no other, and each hears its own events. */
final class WaitingCheck extends ThreadsTestCase
{
    /** Calls, a lock and a watch: all that a blocked neighbour could hold up. */
    private const WORK = '$zk->create("$root/work", "made");
        $heard = false;
        $zk->get("$root/work", function () use (&$heard) { $heard = true; });
        (new ZooKeeper\Lock($zk, "$root/other-lock"))->run(fn () => $zk->set("$root/work", "changed"));
        while (!$heard) { ZooKeeper::wait(); }
        return $zk->get("$root/work");';
    private const RECORD = '$heard = [];
        $record = function (...$event) use (&$heard) { $heard[] = [thread(), $event[2] ?? null]; };';
    private const AWAIT = 'while (!$heard) { ZooKeeper::wait(); } return $heard;';

    /** @dataProvider rivalries */
    public function testWhatAnotherThreadHoldsIsWaitedForWhileOthersWork(
        string $recipe,
        string $take,
        string $free,
        string $queue = '',
    ): void {
        [$holder, $waiter, $worker] = $this->openRequests(3);
        $holder->run("\$it = $recipe; $take;");
        $waiter->send("\$it = $recipe; $take; return 'taken';");
        $this->awaitChildren(2, "/it$queue");

        self::assertSame('changed', $worker->run(self::WORK));
        self::assertTrue($waiter->isBusy());

        $holder->run("$free;");
        self::assertSame('taken', $waiter->receive());
        $this->awaitChildren(1, "/it$queue");
        self::assertSame(1, $this->link->connections());
    }

    public static function rivalries(): array
    {
        $asLock = ['$it->acquire()', '$it->release()'];
        return [
            'lock' => ['new ZooKeeper\Lock($zk, "$root/it")', ...$asLock],
            'write lock' => ['(new ZooKeeper\ReadWriteLock($zk, "$root/it"))->writeLock()', ...$asLock],
            'semaphore' => ['new ZooKeeper\Semaphore($zk, "$root/it", 1)', ...$asLock, '/leases'],
            'election' => [
                'new ZooKeeper\Election($zk, "$root/it")',
                '$it->join(); $it->awaitLeadership()',
                '$it->leave()',
            ],
        ];
    }

    public function testEndlessWaitForTheRequestsOwnLockStillThrows(): void
    {
        [$request] = $this->openRequests(1);
        self::assertSame(ZooKeeper::INVALIDSTATE, $request->run('(new ZooKeeper\Lock($zk, $root))->acquire();
            try { (new ZooKeeper\Lock($zk, $root))->acquire(); } catch (Exception $e) { return $e->getCode(); }'));
    }

    public function testWaitThrowsAtItsOwnRequestsTimeLimitOnly(): void
    {
        [$holder, $patient, $hurried] = $this->openRequests(3);
        $acquire = '($lock = new ZooKeeper\Lock($zk, $root))->acquire();';
        $holder->run($acquire);
        $patient->send("$acquire return 'taken';");
        $this->awaitChildren(2, '');

        $thrown = $hurried->run("set_time_limit(1);
            try { $acquire } catch (Exception \$e) { set_time_limit(0); return \$e::class; }");

        self::assertSame(ZookeeperLockTimeoutException::class, $thrown);
        $this->awaitChildren(2, '');
        $holder->end();
        self::assertSame('taken', $patient->receive());
    }

    public function testOthersGoOnWhenTheFirstToWaitHasLeft(): void
    {
        [$first, $second] = $this->openRequests(2);
        foreach (['first' => $first, 'second' => $second] as $name => $request) {
            $request->run("(\$barrier = new ZooKeeper\Barrier(\$zk, \"\$root/$name\"))->raise();");
            $request->send('return $barrier->wait();');
            $this->awaitWatch("/$name");
        }

        $this->observer->delete("$this->root/first");
        self::assertTrue($first->receive());
        $first->end();
        $this->observer->delete("$this->root/second");
        self::assertTrue($second->receive());
    }

    public function testCallOnASilentConnectionHoldsUpNoCallOnAnother(): void
    {
        [$stuck, $worker] = $this->openRequests(2);
        $this->link->holdReplies(Opcode::GET_DATA);
        $stuck->send('$zk->get($root); return "answered";');
        $this->eventuallySame(1, $this->link->faults(...));

        self::assertSame('changed', $worker->run("\$zk = new ZooKeeper('{$this->server->address}');" . self::WORK));
        self::assertTrue($stuck->isBusy());

        $this->link->releaseReplies();
        self::assertSame('answered', $stuck->receive());
    }

    /** @dataProvider placesOfACallback */
    public function testOthersWorkWhileAThreadSitsInACallback(string $place): void
    {
        [$sitter, $worker] = $this->openRequests(2);
        $sitter->send('$zk->exists("$root/bell", function () use (&$left) { say("inside"); hear(); $left = true; });
            $zk->create("$root/bell", "");' . $place . ' return "left";');
        self::assertSame('inside', $sitter->receive());

        self::assertSame('changed', $worker->run(self::WORK));

        $sitter->send();
        self::assertSame('left', $sitter->receive());
    }

    public static function placesOfACallback(): array
    {
        return [
            'between two steps' => ['while (!$left) {}'],
            'in wait()' => ['while (!$left) { ZooKeeper::wait(); }'],
            'in a recipe\'s wait' => ['($barrier = new ZooKeeper\Barrier($zk, "$root/barrier"))->raise();
                while (!$left) { $barrier->wait(0.2); }'],
        ];
    }

    /** @dataProvider subscriptions */
    public function testCallbackRunsOnTheThreadThatSetIt(string $subscribe): void
    {
        $requests = $this->openRequests(4);
        $writer = array_pop($requests);
        foreach ($requests as $request) {
            $request->run(self::RECORD . $subscribe . 'ZooKeeper::dispatch(); $heard = [];');
        }
        // One sleeps in the extension, one computes, and one is blocked elsewhere until the others have heard.
        [$sleeping, $computing, $blocked] = $requests;
        $sleeping->send(self::AWAIT);
        $computing->send('while (!$heard) {} return $heard;');

        self::assertSame(0, $writer->run('$zk->create("$root/node", ""); $zk->sync($root);
            return ZooKeeper::wait(0.0);'));

        self::assertSame([$sleeping->thread], array_column($sleeping->receive(), 0));
        self::assertSame([$computing->thread], array_column($computing->receive(), 0));
        self::assertSame([$blocked->thread], array_column($blocked->run(self::AWAIT), 0));
    }

    public static function subscriptions(): array
    {
        return [
            'exists' => ['$zk->exists("$root/node", $record);'],
            'getChildren' => ['$zk->getChildren($root, $record);'],
            'Watch' => ['$watch = new ZooKeeper\Watch($zk, $root, $record, recursive: true);'],
            'Group' => ['($group = new ZooKeeper\Group($zk, $root))->onChange($record); $group->members();'],
        ];
    }

    public function testEachThreadHasAnEventStreamOfItsOwn(): void
    {
        [$first, $second, $streamless] = $requests = $this->openRequests(3);
        foreach ($requests as $number => $request) {
            $request->run(self::RECORD . "\$zk->exists(\"\$root/$number\", \$record);");
        }
        $open = '$stream = ZooKeeper::eventStream();
            $select = function (int $seconds) use ($stream) {
                [$read, $none] = [[$stream], null];
                return stream_select($read, $none, $none, $seconds);
            };';
        $first->run($open);
        $second->run($open);

        $this->observer->create("$this->root/0");
        self::assertSame([1, []], $first->ask('[$select(15), $heard]'));
        self::assertSame([0, []], $second->run('ZooKeeper::dispatch(); return [$select(0), $heard];'));
        self::assertSame(1, $first->ask('$select(0)'), 'the other took nothing away');
        self::assertSame([[$first->thread, "$this->root/0"]], $first->run('ZooKeeper::dispatch(); return $heard;'));

        $first->end();
        $this->observer->create("$this->root/1");
        self::assertSame([1, []], $second->ask('[$select(15), $heard]'));
        $this->observer->create("$this->root/2");
        self::assertSame([[$streamless->thread, "$this->root/2"]], $streamless->run('while (!$heard) {}
            return $heard;'));
    }

    public function testEveryThreadHearsOfAnExpiryAndOnlyOfItsOwnLoss(): void
    {
        [$holder, $member] = $this->openRequests(2);
        $listen = '$zk->setWatcher(function ($type, $state, $path) use (&$heard) { $heard[] = [$type, $path]; });';
        $holder->run($listen . '$zk->create("$root/turn-", "", null, ZooKeeper::EPHEMERAL | ZooKeeper::SEQUENCE);');
        $member->run($listen . '$zk->create("$root/member", "", null, ZooKeeper::PRESENCE);');

        $this->expireSessions();

        $aboutNodes = 'while (!$found = array_filter($heard ?? [], fn ($event) => $event[1] !== "")) {
                ZooKeeper::wait();
            }
            return array_values($found);';
        self::assertSame([[ZooKeeper::EPHEMERAL_RESTORED_EVENT, "$this->root/member"]], $member->run($aboutNodes));
        self::assertSame([[ZooKeeper::EPHEMERAL_LOST_EVENT, "$this->root/turn-0000000000"]], $holder->run($aboutNodes));
        self::assertSame(ZooKeeper::EXPIRED_SESSION_STATE, $holder->ask('$zk->getState()'));
        self::assertSame('changed', $member->run(self::WORK));
    }

    private function awaitWatch(string $path): void
    {
        $watched = fn (): array => array_merge(...array_values($this->server->watches()));
        $this->eventually(fn (): bool => in_array($this->root . $path, $watched(), true), "a watch on $path");
    }
}
