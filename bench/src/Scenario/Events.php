<?php

declare(strict_types=1);

namespace ZkRs\Bench\Scenario;

use ZkRs\Bench\Php\Client;
use ZkRs\Bench\Php\FloorWire;
use ZkRs\Bench\Round;
use ZkRs\Bench\Stage;
use ZkRs\Bench\Tree;
use ZkRs\Bench\Trial;
use ZkRs\Bench\Worker;
use ZkRs\Tests\Harness\Opcode;

/** The driver changes watched nodes in one transaction. A time is from sending that to the last callback. */
final class Events implements Scenario
{
    /**
     * @param int $changes How often that is done in each round.
     * @param bool $untilArmed Times on until the watches are set again, which only zk_rs does unasked.
     */
    public function __construct(private int $nodes, private int $changes, private bool $untilArmed = false)
    {
    }

    public function prepare(Stage $stage): array
    {
        $trials = [];
        $writer = $stage->tree()->wire();
        foreach ($stage->workers('watch') as $worker) {
            // zk_rs's watches last, so it would be kept busy by changes that were meant for the others.
            $path = $stage->tree()->parent($this->nodes, "watched-{$worker->contender->name}");
            $round = fn (): Round => $this->round($stage->tree(), $worker, $writer, $path);
            $round();
            $trials[] = new Trial($worker->contender, $round);
        }
        return $trials;
    }

    private function round(Tree $tree, Worker $worker, FloorWire $writer, string $path): Round
    {
        $value = FloorWire::sized(Client::SMALL_VALUE) . pack('N', -1);
        $change = FloorWire::batch(Opcode::MULTI, Opcode::SET_DATA, Tree::children($path, $this->nodes), $value);
        $arm = function () use ($worker, $path): int {
            $worker->begin('watch', 1, $path, $this->nodes);
            $worker->expect('armed');
            return (int) hrtime(true);
        };
        $fire = function () use ($worker, $writer, $change): int {
            $writer->call($change);
            $worker->expect($this->nodes);
            return $worker->stamps()[0];
        };
        $times = [];
        for ($done = 0; $done < $this->changes; $done++) {
            $arm();
            // A server that has just had a flood of requests is slower for a while, and only some arm in a flood.
            $tree->keepBusy(intdiv($this->nodes, 2));
            [$sent, $end] = [(int) hrtime(true), $fire()];
            if ($this->untilArmed) {
                $end = $arm();
                // A worker takes no other order while it is armed.
                $fire();
            }
            $times[] = (float) ($end - $sent);
        }
        return new Round($times);
    }
}
