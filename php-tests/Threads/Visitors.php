<?php

declare(strict_types=1);

namespace ZkRs\Tests\Threads;

use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\Stoppable;
use ZkRs\Tests\Runtimes\Apache;

/** Requests one page again and again, from a process of its own, so that the load goes on while the test waits. */
final class Visitors implements Stoppable
{
    private const PATIENCE = 120.0;

    private PhpProcess $process;

    /** @param int $limit The most requests. Each has its number in $_GET['n']. */
    public function __construct(Apache $apache, string $source, int $concurrency, int $limit)
    {
        $vars = ['address' => $apache->address, 'path' => $apache->publish($source)] + compact('concurrency', 'limit');
        $this->process = new PhpProcess(__DIR__ . '/programs/visitors.php', $vars, extensions: []);
    }

    /** @return array<int|string, int> Once all requests are done, how often each `<status> <body>` came back. */
    public function answers(): array
    {
        return $this->process->receive(self::PATIENCE);
    }

    /** @return array<int|string, int> As answers(), but no further request begins. */
    public function finish(): array
    {
        return $this->process->ask(timeout: self::PATIENCE);
    }

    public function stop(): void
    {
        $this->process->stop();
    }
}
