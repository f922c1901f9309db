<?php

declare(strict_types=1);

namespace ZkRs\Tests\Chaos;

use ZkRs\Tests\Chaos\HandWritten\Kind;
use ZkRs\Tests\Chaos\HandWritten\Runner;
use ZkRs\Tests\Harness\Wait;
use ZooKeeper;
use ZooKeeper\Election;
use ZooKeeper\Lock;
use ZookeeperException;

/** Runs in a daemon or a request: takes turns at one recipe, and records what it believed and did. */
final class Contender
{
    public const TIMEOUT_MS = 2000;
    public const LEDGER = '/chaos/ledger';
    /** In seconds: long enough for a holder that is cut off to be replaced. */
    public const LONG_STAY = 2 * self::TIMEOUT_MS / 1000;

    private Lock|Election $recipe;

    public function __construct(
        string $host,
        private string $who,
        private Role $role,
        private History $history,
        private Bait $bait,
    ) {
        $zk = new ZooKeeper($host, null, self::TIMEOUT_MS, ['connect_timeout' => 1000]);
        $this->recipe = match ($role) {
            Role::Lock => new Lock($zk, $role->path(), $who),
            Role::Reader => (new ZooKeeper\ReadWriteLock($zk, $role->path(), $who))->readLock(),
            Role::Writer => (new ZooKeeper\ReadWriteLock($zk, $role->path(), $who))->writeLock(),
            Role::Semaphore => new ZooKeeper\Semaphore($zk, $role->path(), Role::LEASES, $who),
            Role::Leader => new Election($zk, $role->path(), $who),
        };
    }

    /** @param string $who A Role or a Kind, then `@` and a site. */
    public static function named(string $who, string $host, History $history, Bait $bait): self|Runner
    {
        $name = strstr($who, '@', before_needle: true);
        return Role::tryFrom($name) === null
            ? new Runner($host, $who, Kind::from($name), $history, $bait)
            : new self($host, $who, Role::from($name), $history, $bait);
    }

    /**
     * Tries for one turn, and says whether it got one.
     *
     * @param bool $letsGo False leaves that to the end of the request.
     */
    public function contend(bool $letsGo = true): bool
    {
        // Short timeouts make withdrawals race with the faults.
        $timeout = [0.0, 0.02, 1.0, 10.0, 10.0][mt_rand(0, 4)];
        $recipe = $this->recipe;
        $hadTurn = $this->attempt(fn (): bool =>
            ($recipe instanceof Lock ? $recipe->tryAcquire($timeout) : $recipe->awaitLeadership($timeout))
            && $this->stay($recipe->fencingToken()));
        if ($letsGo) {
            $this->attempt($recipe instanceof Lock ? $recipe->release(...) : $recipe->leave(...));
        }
        return $hadTurn === true;
    }

    /** Goes on writing whatever isHeld() says, as a careless program would, so that there is something to fence. */
    private function stay(int $token): bool
    {
        $tenure = bin2hex(random_bytes(6));
        if (!$this->observe($tenure, $token)) {
            return false;
        }
        $end = Wait::now() + ($this->bait->take($this->who) ? self::LONG_STAY : mt_rand(0, 60) / 1000);
        do {
            usleep(10_000);
            $this->observe($tenure, $token);
            if ($this->role->isExclusive()) {
                $this->history->record('write', tenure: $tenure);
            }
        } while (Wait::now() < $end);
        if ($this->role === Role::Lock) {
            $this->commit($token);
        }
        return true;
    }

    private function observe(string $tenure, int $token): bool
    {
        $asked = Wait::now();
        // An election joins again by itself, and may lead again under a new token: that is another tenure.
        $held = $this->recipe instanceof Lock
            ? $this->recipe->isHeld()
            : $this->recipe->isLeader() && $this->recipe->fencingToken() === $token;
        if ($held) {
            $this->history->record('held', ...compact('tenure', 'token', 'asked'), role: $this->role, who: $this->who);
        }
        return $held;
    }

    private function commit(int $token): void
    {
        try {
            $this->recipe->transaction()->create(self::LEDGER . "/$token-", '', null, ZooKeeper::SEQUENCE)->commit();
            $this->history->record('commit', token: $token, outcome: 'committed');
        } catch (ZookeeperException $error) {
            $outcome = $error->isOutcomeUnknown() ? 'unknown' : 'refused';
            $this->history->record('commit', token: $token, outcome: $outcome);
            throw $error;
        }
    }

    private function attempt(callable $step): mixed
    {
        try {
            return $step();
        } catch (ZookeeperException $error) {
            $this->history->record('error', who: $this->who, class: $error::class, message: $error->getMessage());
            return null;
        }
    }
}
