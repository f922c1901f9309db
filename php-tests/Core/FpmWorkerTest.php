<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use ZkRs\Tests\Harness\FastCgiRequest;
use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\ProcFs;
use ZkRs\Tests\Harness\TestCase;
use ZkRs\Tests\Harness\Wait;
use ZooKeeper;

/** One session per FPM worker, from its first request to its end. */
final class FpmWorkerTest extends TestCase
{
    /** The session timeout is longer than any wait here, so a session can only go by being closed. */
    private const LOCK_PAGE = <<<'PHP'
        $zk = new ZooKeeper($host, null, 60000);
        $turn = (new ZooKeeper\Lock($zk, "$root/lock"))->run(function () {
            $entered = hrtime(true);
            usleep(100);
            return ['entered' => $entered, 'left' => hrtime(true)];
        });
        say($turn + ['pid' => getmypid(), 'session' => $zk->getSessionId(), 'fds' => scandir('/proc/self/fd')]);
        PHP;
    /** OPcache stops opening the script once it has cached it. */
    private const STEADY_DESCRIPTORS = ['opcache.enable' => 0];

    public function testFiftyRequestsShareOneSessionAndTheSameDescriptors(): void
    {
        $proxy = $this->proxy();
        $pool = $this->fpm(1, ['host' => $proxy->address], ini: self::STEADY_DESCRIPTORS);

        $pages = self::json($pool->requestMany(self::LOCK_PAGE, 50));

        self::assertSame([$pages[0]['session']], $proxy->sessions());
        self::assertSame(1, $proxy->connections());
        self::assertSame(array_fill(0, 50, $pages[0]['fds']), array_column($pages, 'fds'));
    }

    public function testTwoThousandLockRequestsToFourWorkersTakeTurnsOnFourSessions(): void
    {
        $this->useOwnServer();
        $pool = $this->fpm(4, ini: self::STEADY_DESCRIPTORS);

        $pages = self::json($pool->requestMany(self::LOCK_PAGE, 2000, concurrency: 8));

        usort($pages, static fn (array $a, array $b): int => $a['entered'] <=> $b['entered']);
        $overlaps = array_filter(range(1, 1999), static fn (int $i) => $pages[$i]['entered'] < $pages[$i - 1]['left']);
        self::assertSame([], $overlaps);
        $sessions = array_unique(array_column($pages, 'session'));
        self::assertCount(4, $sessions);
        self::assertEqualsCanonicalizing([...$sessions, $this->observer->sessionId()], $this->server->sessions());
        $afterTheLast = array_map('count', array_column($pages, 'fds', 'pid'));
        $afterTheFirst = array_map('count', array_column(array_reverse($pages), 'fds', 'pid'));
        self::assertEquals($afterTheFirst, $afterTheLast);
        self::assertSame([], $this->observer->getChildren("$this->root/lock"));
    }

    public function testNewObjectOnAWarmWorkerCostsNoRoundTripEvenAfterClose(): void
    {
        $proxy = $this->proxy();
        $pool = $this->fpm(1, ['host' => $proxy->address]);
        $page = <<<'PHP'
            $zk = new ZooKeeper($host, function ($type, $state) use (&$states) {
                $states[] = $state;
            });
            $session = $zk->getSessionId();
            ZooKeeper::dispatch();
            $zk->close();
            say([$session, $states]);
            PHP;
        [$session] = $pool->request($page)->json();
        $proxy->resetCounts();

        self::assertSame([$session, [ZooKeeper::CONNECTED_STATE]], $pool->request($page)->json());

        self::assertSame([0, 0], [$proxy->requests(), $proxy->connections()]);
    }

    public function testIdleWorkerKeepsItsSessionAlive(): void
    {
        $proxy = $this->proxy();
        $pool = $this->fpm(1, ['host' => $proxy->address]);
        $page = 'say((new ZooKeeper($host, null, 1500))->getSessionId());';
        $session = $pool->request($page)->json();
        $timeoutPassed = Wait::now() + 2.0;

        $this->eventually(
            static fn () => $proxy->requests(Opcode::PING) >= 3 && Wait::now() > $timeoutPassed,
            'pings for longer than the session timeout',
        );

        self::assertContains($session, $this->server->sessions());
        self::assertSame($session, $pool->request($page)->json());
    }

    /** @dataProvider gracefulEnds */
    public function testNoSessionOutlivesItsWorker(string $end): void
    {
        $pool = $this->fpm(4, global: ['process_control_timeout' => '2s']);
        $sessions = [];
        $this->eventually(static function () use ($pool, &$sessions): bool {
            $sessions += array_column(self::json($pool->requestMany(self::LOCK_PAGE, 16, 8)), 'session', 'pid');
            return count($sessions) === 4;
        }, 'every worker to have served');
        self::assertSame($sessions, array_intersect($sessions, $this->server->sessions()));

        $pool->$end();

        self::assertSame([], array_intersect($sessions, $this->server->sessions()));
    }

    public static function gracefulEnds(): array
    {
        return ['a graceful stop' => ['quit'], 'a reload' => ['reload']];
    }

    public function testRecycledWorkerTakesItsSessionWithIt(): void
    {
        $pool = $this->fpm(1, pool: ['pm.max_requests' => 3]);

        for ($generation = 0; $generation < 3; $generation++) {
            ['pid' => $pid, 'session' => $session] = $pool->request(self::LOCK_PAGE)->json();
            self::assertContains($session, $this->server->sessions());
            $pool->requestMany(self::LOCK_PAGE, 2);

            $this->eventually(static fn () => !ProcFs::isAlive($pid), 'the worker to end');
            self::assertNotContains($session, $this->server->sessions());
        }
    }

    /** @param list<FastCgiRequest> $responses */
    private static function json(array $responses): array
    {
        return array_map(static fn (FastCgiRequest $response) => $response->json(), $responses);
    }
}
