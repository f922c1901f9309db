<?php

declare(strict_types=1);

namespace ZkRs\Tests\Runtimes;

/** Apache's multi-processing modules. */
enum Mpm: string
{
    /** A process for each worker. */
    case Prefork = 'prefork';
    /** A thread for each worker, here all in one process. It needs a thread-safe PHP. */
    case Event = 'event';

    public function directives(int $workers): string
    {
        return "MaxRequestWorkers $workers\n" . match ($this) {
            self::Prefork => "StartServers $workers\nMinSpareServers $workers",
            // The second slot is for the new process at a graceful restart, while the old one finishes.
            self::Event => "StartServers 1\nServerLimit 2\nThreadsPerChild $workers\nMinSpareThreads 1",
        };
    }
}
