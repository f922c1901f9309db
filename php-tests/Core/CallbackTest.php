<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;
use ZooKeeper\Lock;

/** When callbacks run, and what they may do. */
final class CallbackTest extends TestCase
{
    public function testCallbackRunsBetweenTheOpcodesOfABusyScript(): void
    {
        $child = $this->php(<<<'PHP'
            $zk = new ZooKeeper($host);
            $zk->get($root, function () use (&$called) {
                $called = true;
            });
            say('spinning');
            while (!$called) {
            }
            say('called');
            PHP);
        $child->receive();

        $this->observer->set($this->root, 'changed');

        self::assertSame('called', $child->receive());
    }

    public function testMethodOfASubclassIsCalledAfterTheSleepThatItFallsIn(): void
    {
        $child = $this->php(<<<'PHP'
            class Worker extends Zookeeper
            {
                public $calls = 0;

                public function watcher($type, $state, $path)
                {
                    $this->calls++;
                    $this->get($path, [$this, 'watcher']);
                }

                public function start($path)
                {
                    $this->get($path, [$this, 'watcher']);
                }
            }
            $worker = new Worker($host);
            $worker->start($root);
            say('sleeping');
            for ($sleeps = 0; !$worker->calls; $sleeps++) {
                sleep(1);
                hear();
            }
            say([$worker->calls, $sleeps]);
            PHP);
        $child->receive();

        $this->observer->set($this->root, 'changed');
        $child->send();

        self::assertSame([1, 1], $child->receive());
    }

    public function testCallbackThatThrowsLosesNoOtherEventAndStaysRegistered(): void
    {
        $child = $this->php(<<<'PHP'
            $zk = new ZooKeeper($host);
            $stream = ZooKeeper::eventStream();
            $zk->exists("$root/a", fn () => throw new DomainException('a threw'));
            $zk->exists("$root/b", fn () => say('b ran'));
            $zk->create("$root/a", '');
            $zk->create("$root/b", '');
            while (true) {
                try {
                    ZooKeeper::wait();
                } catch (DomainException $thrown) {
                    say($thrown->getMessage());
                }
            }
            PHP);

        self::assertSame(['a threw', 'b ran'], [$child->receive(), $child->receive()]);
        $this->observer->set("$this->root/a", 'again');
        self::assertSame('a threw', $child->receive());
    }

    public function testCallbacksRunInOrderAndNeverInsideEachOther(): void
    {
        $zk = $this->connect();
        $steps = [];
        $zk->exists("$this->root/a", function () use ($zk, &$steps): void {
            $steps[] = 'a begins';
            $zk->create("$this->root/b", '');
            $zk->create("$this->root/c", '');
            ZooKeeper::dispatch();
            $steps[] = ZooKeeper::wait();
            (new Lock($zk, "$this->root/lock"))->acquire();
            $steps[] = 'a ends';
        });
        foreach (['c', 'b'] as $name) {
            $zk->exists("$this->root/$name", static function () use ($name, &$steps): void {
                $steps[] = $name;
            });
        }

        $this->observer->create("$this->root/a");

        $this->eventuallySame(['a begins', 0, 'a ends', 'b', 'c'], static function () use (&$steps): array {
            return $steps;
        });
    }

    public function testCallbackMayCloseItsOwnObject(): void
    {
        $other = $this->connect(options: ['persistent' => 1]);
        $zk = $this->connect(options: ['persistent' => 1]);
        $zk->create("$this->root/node", '', null, ZooKeeper::EPHEMERAL);
        $zk->get($this->root, static fn () => $zk->close());
        $zk->get($this->root, $late = new EventLog());

        $this->observer->set($this->root, 'changed');

        EventLog::settle($other, $this->observer, $this->root);
        self::assertFalse($this->observer->exists("$this->root/node"));
        self::assertSame([], $late->events);
    }

    public function testSetWatcherOnAConnectedObjectReplacesTheSessionCallback(): void
    {
        $proxy = $this->proxy();
        $zk = $this->connect($proxy->address, $old = new EventLog());
        $old->await(1);

        self::assertTrue($zk->setWatcher($new = new EventLog()));
        $proxy->cut();

        $this->eventuallySame(
            [ZooKeeper::CONNECTING_STATE, ZooKeeper::CONNECTED_STATE],
            static fn () => array_slice($new->states(), -2),
        );
        self::assertSame([[ZooKeeper::SESSION_EVENT, ZooKeeper::CONNECTED_STATE, '']], $old->events);
    }

    public function testWaitSleepsUntilThereAreEventsAndCountsThem(): void
    {
        $child = $this->php(<<<'PHP'
            $zk = new ZooKeeper($host);
            $stream = ZooKeeper::eventStream();
            $zk->get($root, fn () => say('callback'));
            $start = hrtime(true);
            say([ZooKeeper::wait(0.1), hrtime(true) - $start >= 100e6]);
            say(ZooKeeper::wait());
            PHP);
        self::assertSame([0, true], $child->receive());

        $this->observer->set($this->root, 'changed');

        self::assertSame(['callback', 1], [$child->receive(), $child->receive()]);
    }

    public function testEventStreamWakesAnIdleLoopAndHoldsCallbacksUntilDispatch(): void
    {
        $child = $this->php(<<<'PHP'
            use ZkRs\Tests\Harness\Wait;

            $zk = new ZooKeeper($host);
            $stream = ZooKeeper::eventStream();
            $calls = 0;
            $zk->get($root, function () use (&$calls) {
                $calls++;
            });
            $isReadable = fn (float $timeout) => (bool) Wait::readable([$stream], Wait::now() + $timeout);
            say($isReadable(0));
            say([$isReadable(15), $isReadable(0), $calls]);
            ZooKeeper::dispatch();
            say([$isReadable(0), $calls]);
            fclose($stream);
            $zk->set($root, 'with the stream closed');
            say(Wait::until(function () use (&$calls) { return $calls === 2; }, 'a callback without dispatch()'));
            PHP);
        self::assertFalse($child->receive());

        $this->observer->set($this->root, 'changed');

        self::assertSame([true, true, 0], $child->receive());
        self::assertSame([false, 1], $child->receive());
        self::assertTrue($child->receive());
    }

    public function testCallbacksRunWhileALockIsAwaited(): void
    {
        $holder = new Lock($this->connect(), "$this->root/lock");
        $holder->acquire();
        $child = $this->php(<<<'PHP'
            $zk = new ZooKeeper($host);
            $zk->get($root, fn () => say('callback'));
            (new ZooKeeper\Lock($zk, "$root/lock"))->run(fn () => say('acquired'));
            PHP);
        $this->eventually(static fn () => count($holder->contenders()) === 2, 'the child to queue');

        $this->observer->set($this->root, 'changed');

        self::assertSame('callback', $child->receive());
        $holder->release();
        self::assertSame('acquired', $child->receive());
    }
}
