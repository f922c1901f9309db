<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use Closure;
use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\Proxy;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;
use ZooKeeper\Lock;
use ZookeeperConnectionException;
use ZookeeperNodeExistsException;
use ZookeeperNoNodeException;

/** The connection breaks with a request under way. */
final class LostReplyTest extends TestCase
{
    private Proxy $link;

    protected function setUp(): void
    {
        parent::setUp();
        $this->link = $this->proxy();
    }

    /** @dataProvider losses */
    public function testReadsAreRetried(string $loss): void
    {
        $zk = $this->connect($this->link->address);
        $this->observer->create("$this->root/child", 'data');

        $this->link->$loss(Opcode::GET_DATA);
        self::assertSame('data', $zk->get("$this->root/child", $log = new EventLog()));
        $this->link->$loss(Opcode::ANY_GET_CHILDREN);
        self::assertSame(['child'], $zk->getChildren($this->root));
        $this->link->$loss(Opcode::EXISTS);
        self::assertFalse($zk->exists("$this->root/missing"));

        self::assertSame(3, $this->link->faults());
        $this->observer->set("$this->root/child", 'changed');
        EventLog::settle($zk, $this->observer, $this->root);
        self::assertSame([ZooKeeper::CHANGED_EVENT], $log->types());
    }

    public static function losses(): array
    {
        return ['the reply is lost' => ['dropReply'], 'the request is lost' => ['dropRequest']];
    }

    /** @dataProvider losses */
    public function testEphemeralCreateEndsWithExactlyOneNode(string $loss): void
    {
        $zk = $this->connect($this->link->address);

        $this->link->$loss(Opcode::ANY_CREATE);
        self::assertSame("$this->root/node", $zk->create("$this->root/node", 'ours', null, ZooKeeper::EPHEMERAL));

        self::assertSame(1, $this->link->faults());
        self::assertSame($loss === 'dropReply' ? 1 : 2, $this->link->requests(Opcode::ANY_CREATE));
        self::assertSame(1, $this->link->requests(Opcode::SYNC), 'a new server may be behind');
        self::assertSame(["$this->root/node"], $this->server->ephemerals()[$zk->getSessionId()]);
    }

    /** @dataProvider losses */
    public function testSequentialCreateFindsItsOwnNodeAmongLookalikes(string $loss): void
    {
        $zk = $this->connect($this->link->address);
        $flags = ZooKeeper::EPHEMERAL | ZooKeeper::SEQUENCE;
        $zk->create("$this->root/n-", 'same', null, $flags);
        $this->observer->create("$this->root/n-", 'same', null, $flags);

        $this->link->$loss(Opcode::ANY_CREATE);

        self::assertSame("$this->root/n-0000000002", $zk->create("$this->root/n-", 'same', null, $flags));
        self::assertSame(1, $this->link->faults());
        self::assertCount(3, $this->observer->getChildren($this->root));
    }

    public function testLostRefusalIsGivenAllTheSame(): void
    {
        $zk = $this->connect($this->link->address);
        $this->observer->create("$this->root/taken", 'theirs', flags: Observer::EPHEMERAL);
        $refusals = ['taken' => ZookeeperNodeExistsException::class, 'no/parent' => ZookeeperNoNodeException::class];

        foreach ($refusals as $name => $class) {
            $this->link->dropReply(Opcode::ANY_CREATE);
            self::thrown($class, fn () => $zk->create("$this->root/$name", 'ours', null, ZooKeeper::EPHEMERAL));
        }

        self::assertSame(2, $this->link->faults());
    }

    public function testNodeOfASiblingObjectIsNotMistakenForTheLostCreate(): void
    {
        [$x, $y] = array_map(fn () => $this->connect($this->link->address, options: ['persistent' => 1]), [1, 2]);
        $create = fn (ZooKeeper $zk) => $zk->create("$this->root/job", 'same', null, ZooKeeper::EPHEMERAL);
        $create($x);

        $this->link->dropReply(Opcode::ANY_CREATE);

        self::thrown(ZookeeperNodeExistsException::class, static fn () => $create($y));
        self::assertSame(1, $this->link->faults());
        $y->close();
        self::assertSame($x->getSessionId(), $this->observer->exists("$this->root/job")['ephemeralOwner']);
    }

    /** @dataProvider otherWrites */
    public function testOtherWriteIsNeverSentTwice(array $opcodes, Closure $write): void
    {
        $zk = $this->connect($this->link->address);
        $this->link->dropReply($opcodes);

        $error = self::thrown(ZookeeperConnectionException::class, fn () => $write($zk, $this->root));

        self::assertTrue($error->isOutcomeUnknown());
        self::assertSame(ZooKeeper::CONNECTIONLOSS, $error->getCode());
        self::assertStringStartsWith($this->root, $error->getPath());
        self::assertNotFalse($zk->exists('/'));
        self::assertSame(1, $this->link->requests($opcodes));
    }

    public static function otherWrites(): array
    {
        return [
            'set' => [[Opcode::SET_DATA], static fn (ZooKeeper $zk, string $path) => $zk->set($path, 'once')],
            'delete' => [[Opcode::DELETE], static fn (ZooKeeper $zk, string $path) => $zk->delete($path)],
            'a persistent create' => [
                Opcode::ANY_CREATE,
                static fn (ZooKeeper $zk, string $path) => $zk->create("$path/n-", '', null, ZooKeeper::SEQUENCE),
            ],
        ];
    }

    public function testWriteThatWasNotSentYetGoesOutAfterTheReconnect(): void
    {
        $zk = $this->connect($this->link->address);
        $zk->getSessionId();
        $this->link->cut();
        $this->eventually(fn () => !$zk->isConnected() || $this->link->connections() > 1, 'the cut to be noticed');

        self::assertTrue($zk->set($this->root, 'once'));

        self::assertSame(1, $this->observer->exists($this->root)['version']);
    }

    public function testWriteThatWasNeverSentSaysSoAndIsNotSentLater(): void
    {
        $zk = $this->connect($this->link->address, options: ['connect_timeout' => 300]);
        $this->eventually($zk->isConnected(...), 'the connection');
        $this->link->refuse();
        $this->eventually(static fn () => !$zk->isConnected(), 'the cut to be noticed');

        $error = self::thrown(ZookeeperConnectionException::class, fn () => $zk->set($this->root, 'never'));

        self::assertFalse($error->isOutcomeUnknown());
        $this->link->heal();
        $this->eventually($zk->isConnected(...), 'the reconnect');
        self::assertSame(0, $zk->exists($this->root)['version']);
    }

    /** @dataProvider claims */
    public function testCreateThatCannotBeResolvedInTimeIsRemovedOnReconnect(Closure $claim): void
    {
        $zk = $this->connect($this->link->address, null, 60_000, ['connect_timeout' => 300]);
        $this->eventually($zk->isConnected(...), 'the connection');
        $this->link->dropReply(Opcode::ANY_CREATE, thenRefuse: true);
        self::thrown(ZookeeperConnectionException::class, fn () => $claim($zk, $this->root));
        self::assertCount(1, $this->observer->getChildren($this->root));

        $this->link->heal();

        $this->eventuallySame([], fn () => $this->observer->getChildren($this->root));
    }

    public static function claims(): array
    {
        return [
            'a node' => [static fn ($zk, $root) => $zk->create("$root/node", '', null, ZooKeeper::EPHEMERAL)],
            'a sequential node' => [
                static fn ($zk, $root) => $zk->create("$root/n-", '', null, ZooKeeper::EPHEMERAL | ZooKeeper::SEQUENCE),
            ],
            'a lock' => [static fn ($zk, $root) => (new Lock($zk, $root))->acquire()],
        ];
    }

    /** @dataProvider lockSteps */
    public function testLockSurvivesALossAtEveryStep(string $loss, array $opcodes): void
    {
        $lock = new Lock($this->connect($this->link->address), $this->root);
        $this->link->$loss($opcodes);

        $lock->acquire(10.0);

        [$node] = $nodes = $this->observer->getChildren($this->root);
        self::assertCount(1, $nodes);
        self::assertTrue($lock->isHeld());
        self::assertSame($this->observer->exists("$this->root/$node")['czxid'], $lock->fencingToken());
        $lock->release();
        self::assertSame([], $this->observer->getChildren($this->root));
        self::assertSame(1, $this->link->faults());
    }

    public static function lockSteps(): iterable
    {
        $steps = ['create' => Opcode::ANY_CREATE, 'listing' => Opcode::ANY_GET_CHILDREN, 'delete' => [Opcode::DELETE]];
        foreach ($steps as $step => $opcodes) {
            foreach (self::losses() as $what => [$loss]) {
                yield "$step: $what" => [$loss, $opcodes];
            }
        }
    }

    public function testRepeatableWriteThatCannotBeRepeatedHasAnUnknownOutcome(): void
    {
        $zk = $this->connect($this->link->address, options: ['connect_timeout' => 300]);
        $this->eventually($zk->isConnected(...), 'the connection');
        $this->link->dropReply(Opcode::ANY_CREATE, thenRefuse: true);

        $failure = self::thrown(ZookeeperConnectionException::class, fn () => $zk->ensurePath("$this->root/made"));

        self::assertTrue($failure->isOutcomeUnknown());
        self::assertNotFalse($this->observer->exists("$this->root/made"));
    }

    public function testServerThatIsMuteAfterTheHandshakeCostsACallNeitherItsWriteNorItsPatience(): void
    {
        $zk = $this->connect($this->link->address, timeoutMs: 9_000);
        $zk->getSessionId();
        $this->link->holdReplies(Opcode::SYNC);
        $this->link->cut();
        $this->eventually($this->link->faults(...), 'the mute connection');

        $zk->set($this->root, 'written');

        self::assertSame(1, $this->observer->exists($this->root)['version']);
    }
}
