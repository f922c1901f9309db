<?php

declare(strict_types=1);

namespace ZkRs\Bench\Scenario;

use ZkRs\Bench\Contender;
use ZkRs\Bench\Link;
use ZkRs\Bench\Php\LockQueue;
use ZkRs\Bench\Round;
use ZkRs\Bench\Stage;
use ZkRs\Bench\Trial;
use ZkRs\Bench\Worker;
use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\Wait;

/** Waiters with a session each take turns on one lock. A time is from one's acquire to the next one's. */
final class Handover implements Scenario
{
    /**
     * @param int $turns For each waiter in each round.
     * @param string $verb `contend`, or `poll`.
     */
    public function __construct(
        private int $waiters,
        private int $turns,
        private Link $link = Link::Loopback,
        private string $verb = 'contend',
    ) {
    }

    public function prepare(Stage $stage): array
    {
        $trials = [];
        foreach ($stage->workers($this->verb, $this->link) as $worker) {
            $round = fn (): Round => $this->round($stage, $worker);
            if ($worker->contender === Contender::Curator && !$stage->quick) {
                $round();
            }
            $trials[] = new Trial($worker->contender, $round);
        }
        return $trials;
    }

    /** The driver holds the lock until all have queued, so that they start together. */
    private function round(Stage $stage, Worker $worker): Round
    {
        $path = $stage->tree()->parent(0, 'handover');
        $observer = $stage->tree()->observer;
        $gate = $observer->create("$path/" . LockQueue::PREFIX, flags: Observer::EPHEMERAL | Observer::SEQUENCE);
        $worker->begin($this->verb, $this->turns, $path, $this->waiters);
        $queued = fn (): bool => count($observer->getChildren($path)) > $this->waiters;
        Wait::until($queued, "the waiters of {$worker->contender->value} to queue", 60.0);
        $observer->delete($gate);
        $worker->expect($this->waiters);
        // In the last turns the queue drains, which is easier work.
        return Round::between(array_slice($worker->stamps(), 0, 1 - $this->waiters));
    }
}
