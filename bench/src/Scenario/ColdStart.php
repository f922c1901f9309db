<?php

declare(strict_types=1);

namespace ZkRs\Bench\Scenario;

use ZkRs\Bench\Contender;
use ZkRs\Bench\Php\FloorClient;
use ZkRs\Bench\Round;
use ZkRs\Bench\Stage;
use ZkRs\Bench\Trial;

/** A new process connects and makes one call. The start of the language's runtime is not counted. */
final class ColdStart implements Scenario
{
    /** Enough for the server's JVM to compile its handshake. */
    private const WARM_UP_SESSIONS = 5_000;

    public function prepare(Stage $stage): array
    {
        for ($session = 0; $session < ($stage->quick ? 1 : self::WARM_UP_SESSIONS); $session++) {
            (new FloorClient($stage->address()))->close();
        }
        $trial = static fn (Contender $contender): Trial => new Trial(
            $contender,
            static function () use ($stage, $contender): Round {
                $worker = $stage->newWorker($contender);
                // Or a runtime that is slow to start would find the server asleep, and be charged for waking it.
                $stage->tree()->keepBusy(20);
                $round = $worker->time('connect', 1, $stage->address(), 0);
                $worker->stop();
                return $round;
            },
        );
        return array_map($trial, Contender::available());
    }
}
