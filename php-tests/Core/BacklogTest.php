<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use ZkRs\Tests\Harness\ProcFs;
use ZkRs\Tests\Harness\TestCase;

/** Events that come faster than the program takes them. */
final class BacklogTest extends TestCase
{
    public function testBusyScriptHearsOfAGroupOnceWithItsLatestMembers(): void
    {
        foreach (range(1, 500) as $n) {
            $this->observer->create("$this->root/member-$n", str_repeat('x', 200));
        }
        $child = $this->php(<<<'PHP'
            $zk = new ZooKeeper($host);
            $stream = ZooKeeper::eventStream();
            $heard = new ArrayObject();
            (new ZooKeeper\Group($zk, $root))->onChange(fn (array $all) => $heard[] = [count($all), $all['member-1']]);
            say('listening');
            hear();
            for ($change = 1; $change <= 500; $change++) {
                $zk->set("$root/member-1", "change $change");
                $zk->exists($root);
            }
            say('changed');
            hear();
            say([ZooKeeper::wait(0), $heard->getArrayCopy()]);
            PHP);
        $child->receive();
        $before = ProcFs::residentBytes($child->pid);

        $child->ask('go');

        self::assertLessThan(8 << 20, ProcFs::residentBytes($child->pid) - $before);
        self::assertSame([1, [[500, 'change 500']]], $child->ask('dispatch'));
    }

    public function testChangeDuringAGroupsCallbackIsFollowedByAnotherCall(): void
    {
        $child = $this->php(<<<'PHP'
            $zk = new ZooKeeper($host);
            ($group = new ZooKeeper\Group($zk, $root))->onChange(function (array $all) use ($zk, $root, $group) {
                say(array_keys($all));
                $group->join('second');
                $zk->exists($root);
            });
            $group->join('first');
            while (true) {
                ZooKeeper::wait();
            }
            PHP);

        self::assertSame([['first'], ['first', 'second']], [$child->receive(), $child->receive()]);
    }

    public function testMainFlowGetsAsMuchTimeAsSlowCallbacks(): void
    {
        // A step and a callback only sleep, so a busy machine can stretch both, and starve neither.
        [$calls, $steps] = $this->php(<<<'PHP'
            $zk = new ZooKeeper($host);
            $calls = $steps = 0;
            $zk->get($root, function () use ($zk, $root, &$calls) {
                $calls++;
                $zk->set($root, $zk->get($root));
                usleep(100_000);
            });
            $zk->set($root, 'from here on each callback causes the next');
            for (; $calls < 10; $steps++) {
                usleep(20_000);
            }
            $zk->close();
            say([$calls, $steps]);
            PHP)->receive();

        self::assertGreaterThan(2 * $calls, $steps);
    }

    public function testNewsOfTheSessionDoesNotWaitForTheMainFlowsTurnToEnd(): void
    {
        $proxy = $this->proxy();
        $child = $this->php(<<<'PHP'
            $zk = new ZooKeeper($host, $log = new ZkRs\Tests\Core\EventLog());
            $zk->get($root, function () use ($zk) {
                usleep(300_000);
                say('slow');
                ZkRs\Tests\Harness\Wait::until(fn () => !$zk->isConnected(), 'the outage');
            });
            $zk->set($root, 'changed');
            say($log->states());
            PHP, ['host' => $proxy->address]);
        $child->receive();

        $proxy->refuse();

        self::assertSame([\ZooKeeper::CONNECTED_STATE, \ZooKeeper::CONNECTING_STATE], $child->receive());
    }
}
