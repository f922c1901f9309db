<?php

declare(strict_types=1);

namespace ZkRs\Bench;

use ZkRs\Tests\Harness\ProcFs;
use ZkRs\Tests\Harness\Process;
use ZkRs\Tests\Harness\Stoppable;

/** The driver's side of a contender's long-lived process. bench/README.md has the protocol. */
final class Worker implements Stoppable
{
    private const PATIENCE = 60.0;

    private Process $process;
    /** @var list<string> */
    private array $verbs;

    public function __construct(public readonly Contender $contender, string $buildFolder, string $authorityFile)
    {
        $this->process = new Process($contender->command($buildFolder), ['BENCH_CA' => $authorityFile]);
        $this->verbs = explode(' ', $this->process->readLine(self::PATIENCE));
    }

    public function knows(string $verb): bool
    {
        return in_array($verb, $this->verbs, true);
    }

    public function begin(string $verb, int $count, string $path, int $n): void
    {
        $this->process->writeLine("$verb $count $path $n");
    }

    /** A worker that gives another answer has not done the work that is being timed. */
    public function expect(int|string $answer): void
    {
        $line = $this->process->readLine(self::PATIENCE);
        if ($line !== (string) $answer) {
            throw $this->process->failure("({$this->contender->value}) answered '$line' instead of '$answer'");
        }
    }

    /** Runs a verb so many times. */
    public function time(string $verb, int $count, string $path, int $n): Round
    {
        $before = $this->cpuNanoseconds();
        $this->begin($verb, $count, $path, $n);
        $this->expect($n);
        $cpu = $this->cpuNanoseconds() - $before;
        return Round::between($this->stamps(), $cpu / $count);
    }

    /** @return list<int> The times that the last verb noted, in order. */
    public function stamps(): array
    {
        $this->process->writeLine('stamps');
        $stamps = array_map('intval', explode(' ', $this->process->readLine(self::PATIENCE)));
        sort($stamps);
        return $stamps;
    }

    public function stop(): void
    {
        $this->process->stop();
    }

    /** The scheduler's account, since it is the same for every language and exact to the nanosecond. */
    private function cpuNanoseconds(): int
    {
        $pid = $this->process->pid;
        $total = 0;
        foreach (ProcFs::threads($pid) as $thread) {
            $total += (int) @file_get_contents("/proc/$pid/task/$thread/schedstat");
        }
        return $total;
    }
}
