<?php

declare(strict_types=1);

namespace ZkRs\Tests\Faults;

use ZkRs\Tests\Harness\Ensemble;
use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\TestCase;
use ZkRs\Tests\Harness\Wait;
use ZooKeeper\Lock;

/** A holder that is cut off or paused stops believing in its lock before anyone else gets it. */
final class StaleHolderTest extends TestCase
{
    private const TIMEOUT_MS = 1500;

    /** Asks isHeld() every millisecond. The clock is read first, so a pause cannot make a "yes" look later. */
    private const HOLDER = <<<'PHP'
        use ZkRs\Tests\Harness\Wait;

        $zk = new ZooKeeper($host, null, $timeoutMs);
        $lock = new ZooKeeper\Lock($zk, $root);
        $lock->acquire();
        $lastYes = Wait::now();
        say($lock->fencingToken());
        while (!Wait::readable([STDIN], Wait::now() + 0.001)) {
            $asked = Wait::now();
            $lastYes = $lock->isHeld() ? $asked : $lastYes;
        }
        while (hear()) {
            say([$lastYes, $lock->isHeld()]);
        }
        PHP;

    public function testHolderBehindABlackHoleLetsGoBeforeItsRivalGetsTheLock(): void
    {
        $proxy = $this->proxy();
        $holder = $this->php(self::HOLDER, ['host' => $proxy->address, 'timeoutMs' => self::TIMEOUT_MS]);
        $token = $holder->receive();

        $proxy->blackHole();

        $this->assertRivalSucceeds($holder, $token);
        $proxy->heal();
        $this->eventually(static fn () => count($proxy->sessions()) > 1, 'a new session');
        self::assertFalse($holder->ask()[1]);
    }

    public function testHolderWhoseFollowerIsCutOffFromTheLeaderLetsGoBeforeItsRivalGetsTheLock(): void
    {
        // The follower goes on serving for syncLimit ticks, 20 s here, while the leader expires its sessions.
        $ensemble = $this->own(new Ensemble(['syncLimit' => 100], partitionable: true))->start();
        $this->useServer($ensemble->leader());
        [$follower] = $ensemble->followers();
        $holder = $this->php(self::HOLDER, ['host' => $follower->address, 'timeoutMs' => self::TIMEOUT_MS]);
        $token = $holder->receive();

        $ensemble->isolate($follower);

        $this->assertRivalSucceeds($holder, $token);
        self::assertSame('follower', $follower->mode());
        self::assertCount(1, $follower->ephemerals(), 'the follower still shows the old node');
        self::assertNotEquals($this->server->ephemerals(), $follower->ephemerals());
    }

    public function testFirstAnswerAfterALongPauseIsNo(): void
    {
        $holder = $this->php(<<<'PHP'
            $lock = new ZooKeeper\Lock(new ZooKeeper($host, null, $timeoutMs), $root);
            $lock->acquire();
            say($lock->fencingToken());
            posix_kill(getmypid(), SIGSTOP);
            say($lock->isHeld());
            try {
                $lock->transaction()->set($root, 'stale')->commit();
            } catch (ZookeeperException $refusal) {
                say($refusal::class);
            }
            PHP, ['timeoutMs' => self::TIMEOUT_MS]);
        $token = $holder->receive();
        $twoTimeoutsLater = Wait::now() + 2 * self::TIMEOUT_MS / 1000;
        $rival = new Lock($this->connect(), $this->root);
        $rival->acquire(Wait::PATIENCE);
        Wait::until(static fn () => Wait::now() > $twoTimeoutsLater, 'the pause to be long enough');

        $holder->signal(SIGCONT);

        self::assertFalse($holder->receive());
        self::assertSame('ZookeeperLockLostException', $holder->receive());
        $holder->finish();
        self::assertSame('', $this->observer->get($this->root));
        self::assertGreaterThan($token, $rival->fencingToken());
        self::assertCount(1, $this->observer->getChildren($this->root));
    }

    private function assertRivalSucceeds(PhpProcess $holder, int $token): void
    {
        $rival = new Lock($this->connect(), $this->root);
        $rival->acquire(Wait::PATIENCE);
        $acquired = Wait::now();
        [$lastYes, $isHeld] = $holder->ask();
        self::assertFalse($isHeld);
        self::assertLessThan($acquired, $lastYes);
        self::assertGreaterThan($token, $rival->fencingToken());
    }
}
