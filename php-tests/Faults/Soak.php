<?php

declare(strict_types=1);

namespace ZkRs\Tests\Faults;

use Closure;
use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\ProcFs;
use ZkRs\Tests\Harness\Server;
use ZkRs\Tests\Harness\Wait;

/** Keeps a daemon busy through many expiries, and compares what it holds at the end with what it held when warm. */
final class Soak
{
    /** How much a figure may grow. The others must stay the same. */
    private const SLACK = ['resident bytes' => 2 << 20, 'PHP heap bytes' => 16 << 10];
    /** Longer than the daemon's own waits, which say what they waited for. */
    private const PATIENCE = 60.0;

    /** @var array<string, int> */
    public readonly array $warm;
    /** @var array<string, int> */
    public readonly array $final;
    /** @var array{operations: int, expiries: int} Done after the warm-up. */
    public readonly array $work;

    /** @param ?Closure(int): void $progress Gets the number of expiries so far. */
    public function __construct(
        private Server $server,
        string $root,
        int $operations,
        int $expiries,
        ?Closure $progress = null,
    ) {
        $daemon = new PhpProcess(__DIR__ . '/programs/soak-daemon.php', ['host' => $server->address, 'root' => $root]);
        try {
            $perRound = (int) ceil($operations / $expiries);
            for ($round = 1; $round <= max(2, $expiries / 50); $round++) {
                $start = $this->playRound($daemon, $perRound);
            }
            $this->warm = $this->measure($daemon, $start);
            for ($round = 1; $round <= $expiries; $round++) {
                $end = $this->playRound($daemon, $perRound);
                $progress && $progress($round);
            }
            $this->final = $this->measure($daemon, $end);
            $this->work = [
                'operations' => $end['operations'] - $start['operations'],
                'expiries' => $end['expiries'] - $start['expiries'],
            ];
            $daemon->finish();
        } finally {
            $daemon->stop();
        }
    }

    /** @return list<string> The figures that did not stay flat. */
    public function drifts(): array
    {
        $drifts = [];
        foreach ($this->warm as $name => $before) {
            $growth = $this->final[$name] - $before;
            if (isset(self::SLACK[$name]) ? $growth > self::SLACK[$name] : $growth !== 0) {
                $drifts[] = "$name went from $before to {$this->final[$name]}";
            }
        }
        return $drifts;
    }

    /**
     * The daemon is stopped for its expiry. If it won its session back while that was being closed, the
     * server would leave the connection unanswered, and the round would take two thirds of the timeout.
     *
     * @return array<string, int>
     */
    private function playRound(PhpProcess $daemon, int $operations): array
    {
        [$sessionId, $password] = $daemon->ask($operations, self::PATIENCE);
        $status = "/proc/$daemon->pid/status";
        Wait::until(static fn () => preg_match('/^State:\s+T/m', file_get_contents($status)), 'the daemon to stop');
        $this->server->expire($sessionId, hex2bin($password));
        $daemon->signal(PhpProcess::SIGCONT);
        return $daemon->receive(self::PATIENCE);
    }

    /**
     * @param array<string, int> $report
     * @return array<string, int>
     */
    private function measure(PhpProcess $daemon, array $report): array
    {
        return [
            'resident bytes' => ProcFs::residentBytes($daemon->pid),
            'PHP heap bytes' => $report['heap'],
            'descriptors' => count(ProcFs::descriptors($daemon->pid)),
            'threads' => count(ProcFs::threads($daemon->pid)),
            'objects' => $report['objects'],
            'watches' => $report['watches'],
            'ephemeral nodes' => $report['ephemerals'],
            'watches on the server' => count($this->server->watches()[$report['session_id']]),
            'nodes on the server' => count($this->server->ephemerals()[$report['session_id']]),
        ];
    }
}
