<?php

declare(strict_types=1);

namespace ZkRs\Tests\Interop;

use ZooKeeper\Barrier;
use ZooKeeper\Counter;
use ZooKeeper\Election;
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
            'election' => ['election', 'election'],
        ];
    }

    public function testBothNameTheSameLeaderAndParticipants(): void
    {
        $this->ask('acquire', 'election', self::LONG);
        $election = new Election($this->connect(), $this->path, 'php');
        $election->join();

        self::assertSame(['curator', ['curator', 'php']], [$election->leader(), $election->participants()]);
        self::assertSame(['curator', 'php'], $this->ask('list', 'election'));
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
