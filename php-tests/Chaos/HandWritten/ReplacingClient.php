<?php

declare(strict_types=1);

namespace ZkRs\Tests\Chaos\HandWritten;

use ZkRs\Tests\Chaos\Contender;
use Zookeeper;

/**
 * A plain node as the lock. An expiry is answered with a new client, in the session callback or before the next
 * attempt, and the old one is left in a reference cycle.
 */
final class ReplacingClient extends Program
{
    /** The newest client. A tenure stays with the one that it began on. */
    private Zookeeper $latest;
    private bool $expired = false;
    private bool $holds = false;

    public function __construct(string $host, string $parent, private bool $inCallback)
    {
        parent::__construct($host, $parent);
    }

    public function tryLock(): bool
    {
        Zookeeper::dispatch();
        $this->zk = $this->expired ? $this->newClient() : $this->latest;
        if (mt_rand(0, 50) === 0) {
            gc_collect_cycles();
        }
        return $this->holds = !$this->zk->exists("$this->parent/lock") && $this->createUnlessTaken('lock');
    }

    public function release(): void
    {
        if ($this->holds) {
            $this->zk->delete("$this->parent/lock");
        }
        $this->holds = false;
    }

    /** An expiry is the callback's business. Any other failure may have left a node in a session that lives. */
    public function startOver(): void
    {
        if ($this->zk === $this->latest && $this->zk->getState() !== Zookeeper::EXPIRED_SESSION_STATE) {
            $this->zk->close();
            $this->newClient();
        }
    }

    protected function newClient(): Zookeeper
    {
        $this->expired = false;
        $onEvent = function (int $type, int $state) use (&$zk): void {
            if ($state === Zookeeper::EXPIRED_SESSION_STATE) {
                $this->inCallback ? $this->newClient() : $this->expired = true;
            }
        };
        return $this->latest = $zk = new Zookeeper($this->host, $onEvent, Contender::TIMEOUT_MS);
    }
}
