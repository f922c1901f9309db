<?php

declare(strict_types=1);

namespace ZkRs\Tests\Chaos\HandWritten;

use ZkRs\Tests\Harness\Wait;
use Zookeeper;

/** Waits for any event on the node ahead, and lists again. */
final class WatchingQueue extends Queue
{
    /** In seconds: so long that a wake-up that never comes shows as a lack of progress. */
    private const PATIENCE = 90.0;

    public function tryLock(): bool
    {
        while (($ahead = $this->predecessor()) !== null) {
            $woken = false;
            $wake = static function () use (&$woken): void {
                $woken = true;
            };
            $deadline = $this->zk->exists($ahead, $wake) ? Wait::now() + self::PATIENCE : 0;
            while (!$woken && Wait::now() < $deadline) {
                usleep(10_000);
                Zookeeper::dispatch();
            }
        }
        return true;
    }
}
