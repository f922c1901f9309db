<?php

declare(strict_types=1);

namespace ZkRs\Tests\Sessions;

/** Requests of one PHP session take turns, with each other and with PECL's handler. */
final class LockingTest extends SessionTestCase
{
    private const COOKIE = ['HTTP_COOKIE' => 'PHPSESSID=' . self::ID];

    public function testFiftyConcurrentIncrementsEndAtFifty(): void
    {
        $pool = $this->fpm(10, ini: $this->settings());

        $responses = $pool->requestMany(<<<'PHP'
            session_start();
            $seen = $_SESSION['n'] ?? 0;
            usleep(1000);
            say($_SESSION['n'] = $seen + 1);
            PHP, 50, concurrency: 50, params: self::COOKIE);

        self::assertEqualsCanonicalizing(range(1, 50), array_map(static fn ($one) => $one->json(), $responses));
        $this->eventuallySame('n|i:50;', $this->stored(...));
    }

    public function testHandlerAndProgramShareTheWorkersConnection(): void
    {
        $proxy = $this->proxy();
        $pool = $this->fpm(1, ['host' => $proxy->address], ini: $this->settings($proxy->address . $this->root));

        $responses = $pool->requestMany(
            'session_start(); say((new ZooKeeper($host))->getSessionId());',
            3,
            params: self::COOKIE,
        );

        self::assertSame([$responses[2]->json()], $proxy->sessions());
    }

    public function testFatalErrorFreesTheLock(): void
    {
        $pool = $this->fpm(ini: $this->settings() + ['memory_limit' => '8M']);

        $crashed = $pool->request('say(session_start()); str_repeat("x", 1 << 30);', params: self::COOKIE);

        self::assertTrue($crashed->json());
        self::assertStringContainsString('Allowed memory size', $crashed->stderr);
        $this->eventuallySame([], $this->contenders(...));
    }

    /**
     * @testWith ["session_start(['read_and_close' => true]);"]
     *           ["session_start(); $_SESSION['n'] = 2; session_abort();"]
     */
    public function testRequestThatSavesNothingFreesTheLockAtOnce(string $code): void
    {
        $this->store('n|i:1;');

        self::quietly($this->request(), $code);

        self::assertSame([[], 'n|i:1;'], [$this->contenders(), $this->stored()]);
    }

    public function testResetReadsAgainAndDoesNotWaitForItself(): void
    {
        $this->store('n|i:1;');
        $request = $this->request();
        self::quietly($request, 'session_start(); $_SESSION["n"] = 2;');

        self::assertSame(['n' => 1], self::quietly($request, 'session_reset(); return $_SESSION;'));
        self::assertCount(1, $this->contenders());
    }

    public function testRequestWaitsForPeclsLockNodeAndQueuesWherePeclLooks(): void
    {
        $theirs = $this->lockAsPecl();
        $request = $this->request();

        $request->send('session_start(); return $_SESSION;');
        $this->eventually(fn (): bool => count($this->contenders()) === 2, 'the request to queue');
        $this->store('n|i:7;');
        $this->observer->delete($theirs);

        self::assertSame([['n' => 7], ''], $request->receive());
        // PECL orders contenders by what follows the last dash, and its next one would get a higher number.
        [$ours] = $this->contenders();
        self::assertLessThan(0, strcmp(strrchr($ours, '-'), sprintf('-%010d', (int) substr($ours, -10) + 1)));
    }

    public function testWaitForTheLockEndsAfterTheExecutionTime(): void
    {
        $theirs = $this->lockAsPecl();

        [$started, $warnings] = $this->request(ini: ['max_execution_time' => 1])->ask('return session_start();');

        self::assertFalse($started);
        self::assertStringContainsString('another request', $warnings);
        self::assertSame([basename($theirs)], $this->contenders());
    }

    public function testForkedChildNeitherSavesNorUnlocksItsParentsSession(): void
    {
        $this->store('n|i:1;');
        $request = $this->request();

        self::quietly($request, <<<'PHP'
            session_start();
            if (pcntl_fork() === 0) {
                $_SESSION['n'] = 'child';
                exit(0);
            }
            pcntl_wait($status);
            PHP);
        self::assertSame(['n|i:1;', 1], [$this->stored(), count($this->contenders())]);

        self::quietly($request, '$_SESSION["n"]++; session_write_close();');
        self::assertSame('n|i:2;', $this->stored());
    }
}
