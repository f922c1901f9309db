<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use ZkRs\Tests\Harness\ProcFs;
use ZkRs\Tests\Harness\Reaper;
use ZkRs\Tests\Harness\TestCase;

/** The thread that calls does its own I/O; the keeper is there for the time between calls. */
final class CallingThreadTest extends TestCase
{
    private const REQUESTS = 600;

    public function testCallerWritesOncePerRequestAndTheKeeperSleeps(): void
    {
        $trace = Reaper::scratchFolder('strace') . '/trace';
        $child = $this->php(<<<'PHP'
            $zk = new ZooKeeper($host, null, 60000);
            $zk->get($root);
            file_exists('/trace-begins');
            for ($sent = 0; $sent < $requests; $sent += 3) {
                $zk->get($root);
                $zk->set($root, 'value');
                $zk->exists($root);
            }
            file_exists('/trace-ends');
            say(getmypid());
            PHP, ['requests' => self::REQUESTS], wrapper: ['strace', '-f', '-y', '-o', $trace]);
        $caller = $child->receive();
        $child->finish();

        $traced = explode('/trace-ends', explode('/trace-begins', file_get_contents($trace))[1])[0];
        preg_match_all('/^(\d+) +(\w+)\((\d+<socket:)?/m', $traced, $calls, PREG_SET_ORDER);
        $callers = array_filter($calls, static fn (array $call) => (int) $call[1] === $caller);
        $writes = array_filter($callers, static fn (array $call) => preg_match('/^(write|send)/', $call[2]));

        self::assertCount(self::REQUESTS, array_column($writes, 3), 'writes to the socket');
        self::assertLessThan(self::REQUESTS * 2.5, count($callers), 'a write and a read each, and seldom a poll');
        // The keeper may look in now and then, by the clock; never once per request.
        self::assertLessThan(self::REQUESTS * 1.05, count($writes), 'all writes');
        self::assertLessThan(self::REQUESTS / 10, count($calls) - count($callers), "the keeper's system calls");
    }

    public function testKeeperStartsOnFirstUseAndServesAllSessions(): void
    {
        $child = $this->php(<<<'PHP'
            $unconnected = new ZooKeeper();
            say('unused');
            hear();
            $clients = array_map(fn ($n) => new ZooKeeper($host, null, 10000 + $n), range(1, 5));
            say(array_map(fn ($zk) => $zk->getSessionId(), $clients));
            hear();
            PHP);
        $child->receive();
        self::assertCount(1, ProcFs::threads($child->pid));

        self::assertCount(5, array_unique($child->ask()));

        $this->eventuallySame(2, static fn () => count(ProcFs::threads($child->pid)));
    }
}
