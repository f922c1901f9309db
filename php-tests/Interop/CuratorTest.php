<?php

declare(strict_types=1);

namespace ZkRs\Tests\Interop;

use ZkRs\Tests\Harness\Opcode;
use ZooKeeper\Barrier;
use ZooKeeper\Counter;
use ZooKeeper\Election;
use ZooKeeper\Lock;
use ZooKeeper\Queue;
use ZooKeeper\ServiceRegistry;

/** PHP beside Java's Curator. */
final class CuratorTest extends PeerTestCase
{
    private const JARS = [
        'curator-client', 'curator-framework', 'curator-recipes', 'curator-x-discovery', 'guava',
        'jackson-annotations', 'jackson-core', 'jackson-databind', 'slf4j-api', 'slf4j-nop', 'zookeeper',
    ];

    protected static function command(): array
    {
        $classPath = implode(':', array_map(static fn (string $jar) => "/usr/share/java/$jar.jar", self::JARS));
        $program = __DIR__ . '/peers/CuratorPeer.java';
        return ['java', '-XX:TieredStopAtLevel=1', '-XX:-UsePerfData', '-cp', $classPath, $program];
    }

    public static function conflicts(): array
    {
        return parent::conflicts() + [
            'semaphore' => ['semaphore', 'semaphore'],
            'election, their selector' => ['election', 'selector'],
            'lock, their selector' => ['lock', 'selector'],
        ];
    }

    public static function exclusivePairs(): array
    {
        return parent::exclusivePairs() + ['our writers, their reader' => ['write', 'read']];
    }

    public function testDistantContenderGetsItsTurnAmongBusyOnes(): void
    {
        $link = $this->proxy();
        $lock = new Lock($this->connect($link->address), $this->path);
        $link->delay(0.03);
        $this->ask('start', 'crowd', '4');
        $this->afterwards(fn () => $this->ask('stop', 'crowd'));
        $this->eventually(fn (): bool => count($this->ephemerals()) > 1, 'the threads to contend');

        foreach (range(1, 5) as $ignored) {
            $queue = $lock->run(fn (): array => $this->observer->getChildren($this->path), 20.0);
            usort($queue, static fn (string $one, string $other): int => substr($one, -10) <=> substr($other, -10));
            self::assertStringContainsString('__lock__', $queue[0]);
        }
    }

    public function testContenderThatQueuesAgainIsListedOnce(): void
    {
        $this->ask('acquire', 'lock', self::LONG);
        $link = $this->proxy();
        $waiter = $this->participant('$lock = new ZooKeeper\Lock($zk, $path, "php")', ['host' => $link->address]);
        $link->holdReplies(Opcode::ANY_CREATE, '-lock-0');

        $waiter->begin('$lock->acquire()');

        $this->awaitEphemerals(3);
        self::assertSame(['php'], array_slice((new Lock($this->connect(), $this->path))->contenders(), 1));
        $link->releaseReplies();
        $this->awaitEphemerals(2);
    }

    /**
     * @testWith ["dropReply"]
     *           ["dropRequest"]
     */
    public function testContenderThatIsCutOffAsItQueuesAgainEndsUpWithOneNode(string $fault): void
    {
        $this->ask('acquire', 'lock', self::LONG);
        $link = $this->proxy();
        $waiter = $this->participant('$lock = new ZooKeeper\Lock($zk, $path)', ['host' => $link->address]);
        $link->$fault(Opcode::ANY_CREATE, '-lock-0');

        $waiter->begin('$lock->tryAcquire(600)');
        $this->eventually($waiter->watches(...), 'PHP to wait');
        $this->ask('release', 'lock');

        self::assertSame([true, 1, 1], [$waiter->result(), $link->faults(), count($this->ephemerals())]);
        self::assertFalse($this->ask('acquire', 'lock', '100'));
    }

    public function testCuratorNamesOurLeaderAfterItsOwnHasLeft(): void
    {
        $join = fn (string $id) => (new Election($this->connect(), $this->path, $id))->join();
        $this->ask('acquire', 'election', self::LONG);
        $join('first');
        $this->ask('release', 'election');
        $this->awaitEphemerals(1);

        $join('second');

        $this->eventuallySame(['first', 'second'], fn (): array => $this->ask('list', 'election'));
    }

    public function testBothNameTheSameLeaderAndParticipants(): void
    {
        $this->ask('acquire', 'election', self::LONG);
        $election = new Election($this->connect(), $this->path, 'php');
        $election->join();

        self::assertSame(['curator', ['curator', 'php']], [$election->leader(), $election->participants()]);
        $this->eventuallySame(['curator', 'php'], fn (): array => $this->ask('list', 'election'));
    }

    public function testBothFindEachOthersServices(): void
    {
        $registry = new ServiceRegistry($this->connect(), $this->path);
        $registry->register('web', 'php1', 80, id: 'php-bare');
        $registry->register('web', 'php2', 80, 443, ['zone' => 'a'], 'php-map');
        $registry->register('web', 'php3', 80, payload: 'text', id: 'php-text');
        $this->ask('register', 'service', 'blue');

        self::assertSame([
            ['curator', 'java1', 8080, 8443, 'DYNAMIC', 'blue'],
            ['php-bare', 'php1', 80, null, 'DYNAMIC', 'null'],
            ['php-map', 'php2', 80, 443, 'DYNAMIC', '{zone=a}'],
            ['php-text', 'php3', 80, null, 'DYNAMIC', 'text'],
        ], $this->ask('list', 'service'));
        [$theirs, $ours] = $registry->instances('web');
        self::assertEqualsCanonicalizing(array_keys($theirs), array_keys($ours));
        self::assertSame(
            ['web', 'curator', 'java1', 8080, 8443, 'blue'],
            array_map(fn (string $key) => $theirs[$key], ['name', 'id', 'address', 'port', 'sslPort', 'payload']),
        );
    }

    public function testBothAddToOneCounter(): void
    {
        $counter = new Counter($this->connect(), $this->path);

        self::assertSame([-5, 1 << 40, 7], [
            $this->ask('add', 'counter', '-5'),
            $counter->add((1 << 40) + 5),
            $this->ask('add', 'counter', (string) (7 - (1 << 40))),
        ]);
    }

    public function testBothUseOneBarrier(): void
    {
        $barrier = new Barrier($this->connect(), $this->path);
        $this->ask('raise', 'barrier');
        self::assertFalse($barrier->wait(0));

        $this->tell('wait', 'barrier', self::LONG);
        $barrier->lower();

        self::assertTrue($this->answer());
    }

    public function testItemsPassThroughOneQueueEitherWay(): void
    {
        $queue = new Queue($this->connect(), $this->path);
        $queue->put('from-php');
        $this->ask('put', 'queue', 'from-java');

        self::assertSame('from-php', $this->ask('take', 'queue'));
        self::assertTrue($queue->consume(static fn (string $item) => self::assertSame('from-java', $item), 0));
    }
}
