<?php

declare(strict_types=1);

namespace ZkRs\Tests\Protocol;

use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;
use ZookeeperAuthenticationException;
use ZookeeperException;

/** getMany() reads any number of nodes, of any size, in few round trips. */
final class BatchReadTest extends TestCase
{
    public function testEachPathGetsItsValueInTheOrderAsked(): void
    {
        $zk = $this->connect($this->server->address . $this->root);
        $stored = ['/text' => "a\0\xff", '/empty' => '', '/null' => null];
        foreach ($stored as $path => $value) {
            $this->observer->create($this->root . $path, $value);
        }

        $values = $zk->getMany(['key' => '/missing', '/text', '/empty', '/null', '/text']);

        self::assertSame(['/missing' => false] + $stored, $values);
        self::assertSame([], $zk->getMany([]));
    }

    public function testHundredPathsCostOneRoundTrip(): void
    {
        $proxy = $this->proxy();
        $zk = $this->connect($proxy->address . $this->root);
        $zk->getSessionId();
        $proxy->delay(0.05);

        self::assertCount(100, $zk->getMany(array_map(static fn (int $n): string => "/$n", range(1, 100))));

        self::assertSame(1, $proxy->roundTrips());
        self::assertSame($proxy->requests(), $proxy->requests(Opcode::MULTI_READ));
    }

    public function testPathsThatFillSeveralPacketsAreSplit(): void
    {
        $zk = $this->connect($this->server->address . $this->root);
        $paths = array_map(static fn (int $n): string => str_pad("/$n", $n % 100 ? 200 : 50_000, '-'), range(0, 4999));
        $this->observer->create($this->root . $paths[4900], 'found');

        $values = $zk->getMany($paths);

        self::assertTrue(array_keys($values) === $paths);
        self::assertSame([$paths[4900] => 'found'], array_filter($values));
    }

    /** @dataProvider limits */
    public function testValuesBeyondTheLargestReplyArrive(array $options): void
    {
        $zk = $this->connect($this->server->address . $this->root, timeoutMs: 30_000, options: $options);
        $this->afterwards(fn () => $this->observer->deleteRecursive($this->root));
        $digests = [];
        foreach (range(1, 70) as $n) {
            $value = str_repeat(chr($n), 1_000_000);
            $this->observer->create("$this->root/$n", $value);
            $digests["/$n"] = crc32($value);
        }

        self::assertSame($digests, array_map('crc32', $zk->getMany(array_keys($digests))));
        self::assertSame($digests, array_map('crc32', $zk->getMany(array_keys($digests))), 'a second time');
        $sessions = array_column(ZooKeeper::stats(), 'reconnects', 'session_id');
        self::assertSame(0, $sessions[$zk->getSessionId()]);
    }

    public static function limits(): array
    {
        return [
            'by default' => [[]],
            'when others write more than this object may' => [['max_packet' => 10_000]],
            'when max_value is wrong' => [['max_value' => 100]],
        ];
    }

    /** @dataProvider valueSizesAndTheirRequests */
    public function testNodesThatAreKnownToBeSmallTakeFewerRequests(array $options, int $requests): void
    {
        $proxy = $this->proxy();
        $zk = $this->connect($proxy->address . $this->root, options: $options);
        $this->observer->create("$this->root/1500", 'found');

        $values = $zk->getMany(array_map(static fn (int $n): string => "/$n", range(1, 2000)));

        self::assertSame([2000, ['/1500' => 'found']], [count($values), array_filter($values)]);
        self::assertSame($requests, $proxy->requests(Opcode::MULTI_READ));
    }

    public static function valueSizesAndTheirRequests(): array
    {
        return [
            'unknown' => [[], 32],
            '256 KiB' => [['max_value' => 256 << 10], 8],
            '64 KiB' => [['max_value' => 64 << 10], 2],
            'tiny' => [['max_value' => 1], 2],
        ];
    }

    public function testPathsAreTakenFromAnArrayWithGapsAndReferences(): void
    {
        $zk = $this->connect($this->server->address . $this->root);
        $this->observer->create("$this->root/b", 'found');
        $path = '/' . strtolower('B');
        $paths = ['/gone', '/a', '/gone', &$path, '/gone'];
        unset($paths[0], $paths[2], $paths[4]);

        $values = $zk->getMany($paths);
        $path[1] = 'c';

        self::assertSame(['/a' => false, '/b' => 'found'], $values);
    }

    public function testLostReplyIsAskedForAgain(): void
    {
        $proxy = $this->proxy();
        $zk = $this->connect($proxy->address . $this->root);
        $this->observer->create("$this->root/1", 'first');
        $this->observer->create("$this->root/300", 'last');
        $proxy->dropReply(Opcode::MULTI_READ, '/200');

        $values = $zk->getMany(array_map(static fn (int $n): string => "/$n", range(1, 300)));

        self::assertSame([300, 1], [count($values), $proxy->faults()]);
        self::assertSame(['/1' => 'first', '/300' => 'last'], array_filter($values));
    }

    public function testUnreadableNodeIsNotPassedOffAsMissing(): void
    {
        $zk = $this->connect($this->server->address . $this->root);
        $this->observer->create("$this->root/closed", acl: [['perms' => 16, 'scheme' => 'world', 'id' => 'anyone']]);

        $error = self::thrown(ZookeeperAuthenticationException::class, static fn () => $zk->getMany(['/', '/closed']));

        self::assertSame('/closed', $error->getPath());
    }

    public function testEntryThatIsNoPathThrows(): void
    {
        $zk = $this->connect();

        foreach (['relative', ['/nested'], null] as $entry) {
            $error = self::thrown(ZookeeperException::class, static fn () => $zk->getMany(['/', $entry]));
            self::assertSame(ZooKeeper::BADARGUMENTS, $error->getCode());
        }
    }
}
