<?php

declare(strict_types=1);

namespace ZkRs\Tests\Chaos\HandWritten;

use Zookeeper;
use ZookeeperConnectionException;
use ZookeeperSessionException;

/** Leads through a plain node until getState() says that its session has expired, and sits out lesser outages. */
final class PollingLeader extends Program
{
    private bool $leads = false;

    public function tryLock(): bool
    {
        return $this->leads = $this->createUnlessTaken('leader');
    }

    public function work(callable $step): void
    {
        while (($state = $this->zk->getState()) !== Zookeeper::CONNECTED_STATE) {
            if ($state === Zookeeper::EXPIRED_SESSION_STATE) {
                throw new ZookeeperSessionException('getState() says so');
            }
            usleep(20_000);
        }
        try {
            $step();
        } catch (ZookeeperConnectionException) {
            // The next poll tells whether it still leads.
        }
    }

    public function release(): void
    {
        if ($this->leads) {
            $this->zk->delete("$this->parent/leader");
        }
        $this->leads = false;
    }
}
