<?php

declare(strict_types=1);

namespace ZkRs\Tests\Threads;

use ZkRs\Tests\Harness\Proxy;
use ZkRs\Tests\Harness\TestCase;
use ZkRs\Tests\Runtimes\Apache;
use ZkRs\Tests\Runtimes\Mpm;

/** Tests of requests that run at once in the threads of one Apache process. */
abstract class ThreadsTestCase extends TestCase
{
    protected const THREADS = 32;
    /** What the endings of requests write to the log. */
    private const PROVOKED = '/PHP Fatal error: +(Allowed memory size|Maximum execution time)/';

    protected Apache $apache;
    /** The pages' way to the server, unless they were given another $host. */
    protected Proxy $link;
    /** @var list<OpenRequest> */
    private array $requests = [];

    protected function setUp(): void
    {
        self::assertTrue((bool) PHP_ZTS, 'these tests need a thread-safe PHP: run make test-apache');
        parent::setUp();
        // PHPUnit's --repeat runs one object again.
        unset($this->apache);
        $this->requests = [];
    }

    protected function assertPostConditions(): void
    {
        array_map(static fn (OpenRequest $request) => $request->isOpen() && $request->end(), $this->requests);
        // A crash in the shutdown of a thread or of the module would otherwise go unseen.
        $this->apache->quit();
        $trouble = preg_grep('/PHP (Warning|Notice|Fatal)|panic|zk_rs error/', explode("\n", $this->apache->log()));
        self::assertSame([], array_slice(preg_grep(self::PROVOKED, $trouble, PREG_GREP_INVERT), 0, 10));
        $this->eventuallySame([], $this->ephemerals(...));
    }

    /**
     * Starts Apache. Its pages begin with $host and $root.
     *
     * @param array<string, mixed> $vars
     * @param array<string, scalar> $ini
     */
    protected function startApache(array $vars = [], array $ini = []): void
    {
        $vars['host'] ??= ($this->link = $this->proxy())->address;
        $vars['root'] = $this->root;
        $this->apache = $this->own(new Apache(self::THREADS, $vars, mpm: Mpm::Event, ini: $ini));
    }

    /** @return list<OpenRequest> Requests in different threads of one process. */
    protected function openRequests(int $count): array
    {
        isset($this->apache) || $this->startApache();
        $requests = array_map(fn (): OpenRequest => new OpenRequest($this->apache), range(1, $count));
        array_push($this->requests, ...$requests);
        $threads = array_column($requests, 'thread');
        self::assertCount($count, array_unique($threads));
        self::assertCount(1, array_unique(array_map('intval', $threads)), 'processes');
        return $requests;
    }

    /** Keeps every thread busy with a page, for so many requests at most. */
    protected function visitors(string $source, int $limit): Visitors
    {
        return $this->own(new Visitors($this->apache, $source, self::THREADS, $limit));
    }

    protected function awaitChildren(int $count, string $path): void
    {
        $this->eventuallySame($count, fn (): int => count($this->observer->getChildren($this->root . $path)));
    }

    /** Ends the pages' sessions while they cannot reach the server. */
    protected function expireSessions(): void
    {
        $this->link->refuse();
        $this->link->expireSessions();
        $this->link->heal();
    }
}
