<?php

declare(strict_types=1);

namespace ZkRs\Tests\Faults;

use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper\Lock;
use ZookeeperException;

/** Locks on a parent whose 32-bit sequence counter is running out. */
final class SequenceOverflowTest extends TestCase
{
    private const TOP = 2 ** 31 - 1;

    /** An ephemeral node of a fixed name can be created by only one process at a time. */
    private const CONTENDER = <<<'PHP'
        $lock = new ZooKeeper\Lock(new ZooKeeper($host), '/old');
        $witness = new ZkRs\Tests\Harness\Observer($host);
        say($witness->sessionId());
        hear();
        for ($turn = 0; $turn < 15; $turn++) {
            $lock->run(function () use ($lock, $witness, $root): void {
                $witness->create("$root/inside");
                $witness->set($root, $witness->get($root) . $lock->fencingToken() . ' ');
                $witness->delete("$root/inside");
            }, 20.0);
        }
        PHP;

    /** @dataProvider counters */
    public function testContendersTakeTurnsAndTheParentIsMadeAnew(int $counter): void
    {
        $this->useOwnServer(Snapshot::serverWithCounter('/old', $counter));
        $number = $this->observer->create('/old/probe-', flags: Observer::SEQUENCE);
        self::assertSame("/old/probe-$counter", $number);
        $this->observer->delete($number);
        $contenders = array_map(fn () => $this->php(self::CONTENDER), range(1, 4));
        array_map(static fn ($contender) => $contender->receive(), $contenders);

        array_map(static fn ($contender) => $contender->send(), $contenders);
        array_map(static fn ($contender) => $contender->finish(), $contenders);

        $tokens = $rising = array_map('intval', explode(' ', trim($this->observer->get($this->root))));
        sort($rising);
        self::assertCount(60, array_unique($tokens));
        self::assertSame($rising, $tokens);
        $lock = new Lock($this->connect(), '/old');
        [$node] = $lock->run(fn () => $this->observer->getChildren('/old'));
        self::assertLessThan(100, (int) substr($node, -10));
    }

    public static function counters(): array
    {
        return ['crossing 2^30 while others hold and wait' => [2 ** 30 - 10], 'at the top' => [self::TOP - 2]];
    }

    public function testAnotherClientsHolderAtTheTopIsNotOvertaken(): void
    {
        $this->useOwnServer(Snapshot::serverWithCounter('/old', self::TOP));
        $theirs = $this->observer->create('/old/_c_z-lock-', flags: Observer::EPHEMERAL | Observer::SEQUENCE);
        $lock = new Lock($this->connect(), '/old');

        self::assertFalse($lock->tryAcquire(0.2));
        self::assertSame([basename($theirs)], $this->observer->getChildren('/old'));

        $this->observer->delete($theirs);
        self::assertTrue($lock->tryAcquire(10.0));
    }

    public function testParentThatHoldsDataIsKeptAndTheContenderThrows(): void
    {
        $this->useOwnServer(Snapshot::serverWithCounter('/old', self::TOP - 2, 'precious'));
        $lock = new Lock($this->connect(), '/old');

        $refusal = self::thrown(ZookeeperException::class, static fn () => $lock->acquire(10.0));

        self::assertStringContainsString('holds data', $refusal->getMessage());
        self::assertSame(['precious', []], [$this->observer->get('/old'), $this->observer->getChildren('/old')]);
    }
}
