<?php

declare(strict_types=1);

namespace ZkRs\Tests\Faults;

use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\Record;
use ZkRs\Tests\Harness\TestCase;
use ZkRs\Tests\Harness\Wire;
use ZooKeeper;
use ZooKeeper\Lock;
use ZookeeperConnectionException;
use ZookeeperInterruptedException;
use ZookeeperLockTimeoutException;

/** A wait that ends while its create is on the way leaves no node, wherever that create has got to. */
final class AbandonedWaitTest extends TestCase
{
    /** @dataProvider moments */
    public function testNoNodeIsLeft(string $fault, bool $bySignal): void
    {
        $holder = new Lock($this->connect(), $this->root, 'holder');
        $holder->acquire();
        $proxy = $this->proxy();
        $call = sprintf('[hear(), (new ZooKeeper\Lock($zk, $root))->acquire(%s)]', $bySignal ? 'null' : '0.02');
        $waiter = SignalledDaemon::start($this->php(...), $call, true, ['host' => $proxy->address]);
        match ($fault) {
            'slow link' => $proxy->delay(0.15),
            'late reply' => $proxy->holdReplies(Opcode::ANY_CREATE),
            'lost reply' => $proxy->dropReply(Opcode::ANY_CREATE, thenRefuse: true),
        };

        $waiter->process->send();
        $this->eventually(static fn () => $proxy->requests(Opcode::ANY_CREATE), 'the create to leave');
        if ($bySignal) {
            $waiter->process->signal(SIGTERM);
        }
        $this->eventually(fn () => $this->observer->exists($this->root)['cversion'] > 1, 'the create to arrive');
        $early = $waiter->process->pollLine(0.2);
        $proxy->heal();

        $ending = ($early === null ? $waiter->outcome() : json_decode($early))[0];
        $expected = [$bySignal ? ZookeeperInterruptedException::class : ZookeeperLockTimeoutException::class];
        $outage = $fault === 'lost reply' ? [ZookeeperConnectionException::class] : [];
        self::assertContains($ending, [...$expected, ...$outage]);
        $this->eventuallySame(['holder'], $holder->contenders(...));
        self::assertContains($waiter->sessionId, $this->server->sessions(), 'it was not an expiry that cleaned up');
    }

    public static function moments(): iterable
    {
        foreach (['slow link', 'late reply', 'lost reply'] as $fault) {
            yield "timeout, $fault" => [$fault, false];
            yield "signal, $fault" => [$fault, true];
        }
    }

    /**
     * A create can sit on a follower's stalled link to the leader while the client looks for its node
     * elsewhere, finds none, and sends it again. If the client has also knocked at that follower, the session
     * moves there when the link heals, and the leader accepts the old create. Here the test plays the follower.
     */
    public function testCreateThatIsCarriedOutLongAfterItWasGivenUpLeavesNoNode(): void
    {
        $proxy = $this->proxy();
        $zk = $this->connect($proxy->address, timeoutMs: 60_000);
        $lock = new Lock($zk, $this->root);
        $proxy->dropRequest(Opcode::ANY_CREATE, containing: '-lock-');
        $lock->acquire();
        [$node] = $this->observer->getChildren($this->root);
        [$sessionId, $password] = $zk->getClientId();

        $proxy->refuse();
        $acl = pack('NN', 1, ZooKeeper::PERM_ALL) . Record::sized('world') . Record::sized('anyone');
        $create = Record::sized("$this->root/" . substr($node, 0, -10)) . Record::sized('') . $acl
            . pack('N', ZooKeeper::EPHEMERAL | ZooKeeper::SEQUENCE);
        (new Wire($this->server->address, $sessionId, $password))->call(Opcode::CREATE, $create);
        self::assertCount(2, $this->observer->getChildren($this->root));
        $proxy->heal();

        $this->eventuallySame([$node], fn () => $this->observer->getChildren($this->root));
        $this->eventually($lock->isHeld(...), 'the lock to be confirmed');
    }
}
