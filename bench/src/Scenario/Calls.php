<?php

declare(strict_types=1);

namespace ZkRs\Bench\Scenario;

use ZkRs\Bench\Contender;
use ZkRs\Bench\Link;
use ZkRs\Bench\Round;
use ZkRs\Bench\Stage;
use ZkRs\Bench\Trial;
use ZkRs\Bench\Worker;

/** One call after another on a warm connection. */
final class Calls implements Scenario
{
    private const ROUND_NANOSECONDS = 25e6;
    /** The server's log is on the RAM disk, so large writes are rationed. */
    private const ROUND_BYTES = 4_000_000;
    private const WARM_UP_ROUNDS = 3;
    private const JVM_WARM_UP_ROUNDS = 12;

    /** @param int $n The bytes of a value, or the number of nodes or of cached reads. */
    public function __construct(private string $verb, private int $n, private Link $link = Link::Loopback)
    {
    }

    public function prepare(Stage $stage): array
    {
        $trial = fn (Worker $worker): Trial => $this->trial($stage, $worker, $this->path($stage));
        return array_map($trial, $stage->workers($this->verb, $this->link));
    }

    /** Runs long enough for the JVMs, the server's and Curator's, to compile what this work uses. */
    public function warmUp(Stage $stage, int $calls): void
    {
        foreach ($stage->workers($this->verb, $this->link) as $worker) {
            if ($worker->contender === Contender::Curator) {
                $worker->time($this->verb, $calls, $this->path($stage), $this->n);
            }
        }
    }

    private function path(Stage $stage): string
    {
        return $stage->tree($this->link)->subject($this->verb, $this->n);
    }

    private function trial(Stage $stage, Worker $worker, string $path): Trial
    {
        $most = $this->verb === 'set' ? intdiv(self::ROUND_BYTES, $this->n + 1) : PHP_INT_MAX;
        $rounds = $worker->contender === Contender::Curator ? self::JVM_WARM_UP_ROUNDS : self::WARM_UP_ROUNDS;
        $budget = ($stage->quick ? 1 : $rounds) * self::ROUND_NANOSECONDS;
        // Warming up also finds how many calls fill a round.
        for ($count = 1, $spent = 0.0, $tries = 0; $spent < $budget && $tries < 2 * $rounds; $tries++) {
            $took = array_sum($worker->time($this->verb, $count, $path, $this->n)->times);
            $spent += $took;
            $count = max(1, min($most, 30 * $count, (int) ($count * self::ROUND_NANOSECONDS / $took)));
        }
        $operations = $this->verb === 'cached' ? $this->n : 1;
        return new Trial(
            $worker->contender,
            fn (): Round => $worker->time($this->verb, $count, $path, $this->n)->per($operations),
        );
    }
}
