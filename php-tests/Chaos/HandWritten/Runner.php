<?php

declare(strict_types=1);

namespace ZkRs\Tests\Chaos\HandWritten;

use Symfony\Component\Lock\Exception\ExceptionInterface as SymfonyException;
use ZkRs\Tests\Chaos\Bait;
use ZkRs\Tests\Chaos\Contender;
use ZkRs\Tests\Chaos\History;
use ZkRs\Tests\Harness\Wait;
use Zookeeper;
use ZookeeperException;

/** Runs in a daemon or a request: takes turns with one Program, and records the writes that succeeded. */
final class Runner
{
    private Program $program;
    /** Shares the program's session, and so hears of its expiries whatever the program is told. */
    private Zookeeper $witness;

    public function __construct(
        string $host,
        private string $who,
        private Kind $kind,
        private History $history,
        private Bait $bait,
    ) {
        $this->witness = new Zookeeper($host, static function (int $type, int $state) use ($history, $kind, $who) {
            if ($state === Zookeeper::EXPIRED_SESSION_STATE) {
                $history->record('expiry', kind: $kind, who: $who);
            }
        }, Contender::TIMEOUT_MS);
        $this->program = $kind->program($host);
    }

    /**
     * Tries for one turn, and says whether it got one and came to its end.
     *
     * @param bool $letsGo False leaves that to the end of the request.
     */
    public function contend(bool $letsGo = true): bool
    {
        $deadline = Wait::now() + [0.1, 1.0, 10.0][mt_rand(0, 2)];
        try {
            while (!($holds = $this->program->tryLock()) && Wait::now() < $deadline) {
                usleep(mt_rand(20_000, 80_000));
            }
            if ($holds) {
                $this->stay();
            }
            if ($letsGo) {
                $this->program->release();
            }
            return $holds;
        } catch (ZookeeperException | SymfonyException $error) {
            [$class, $message] = [$error::class, ($error->getPrevious() ?? $error)->getMessage()];
            $this->history->record('error', who: $this->who, kind: $this->kind, class: $class, message: $message);
            $this->program->startOver();
            return false;
        }
    }

    /** Reads the balance, works for a while, and writes it back with no regard to its version. */
    private function stay(): void
    {
        [$zk, $path] = [$this->program->zk, $this->kind->balance()];
        $balance = (int) $zk->get($path, null, $stat);
        $tenure = ['tenure' => bin2hex(random_bytes(6)), 'kind' => $this->kind, 'who' => $this->who];
        $tenure['read'] = $stat['version'];
        $write = function () use ($zk, $path, $tenure, &$balance): void {
            $zk->set($path, (string) ++$balance, -1, $stat);
            $this->history->record('update', ...$tenure, version: $stat['version']);
        };
        $pauses = array_fill(0, mt_rand(1, 3), 0.02);
        if ($this->bait->take($this->who)) {
            array_splice($pauses, mt_rand(0, 1), 0, Contender::LONG_STAY);
        }
        foreach ($pauses as $pause) {
            usleep((int) ($pause * 1e6));
            $this->program->work($write);
        }
    }
}
