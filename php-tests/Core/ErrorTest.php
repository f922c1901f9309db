<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use Closure;
use Error;
use Exception;
use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\Ports;
use ZkRs\Tests\Harness\Record;
use ZkRs\Tests\Harness\Server;
use ZkRs\Tests\Harness\TestCase;
use ZkRs\Tests\Harness\Wait;
use ZooKeeper;
use ZooKeeper\Lock;
use ZookeeperAuthenticationException;
use ZookeeperBadVersionException;
use ZookeeperConnectionException;
use ZookeeperException;
use ZookeeperNoChildrenForEphemeralsException;
use ZookeeperNodeExistsException;
use ZookeeperNoNodeException;
use ZookeeperNotEmptyException;

/** Each failure has its class, code, path and message, and bad input never leaves the process. */
final class ErrorTest extends TestCase
{
    /** @dataProvider refusals */
    public function testRefusalIsDescribed(string $class, int $code, string $text, string $path, Closure $call): void
    {
        $zk = $this->connect($this->server->address . $this->root);
        $this->observer->ensurePath("$this->root/parent/child");
        $this->observer->create("$this->root/ephemeral", flags: Observer::EPHEMERAL);
        $this->observer->create("$this->root/closed", acl: [['perms' => 16, 'scheme' => 'world', 'id' => 'anyone']]);

        $error = self::thrown($class, static fn () => $call($zk, $path));

        self::assertSame(ZookeeperException::class, get_parent_class($error));
        self::assertSame(
            [$code, "$text: $path", $path, false],
            [$error->getCode(), $error->getMessage(), $error->getPath(), $error->isOutcomeUnknown()],
        );
    }

    public static function refusals(): array
    {
        $get = static fn (ZooKeeper $zk, string $path) => $zk->get($path);
        $create = static fn (ZooKeeper $zk, string $path) => $zk->create($path, '');
        $delete = static fn (ZooKeeper $zk, string $path) => $zk->delete($path);
        $setVersion7 = static fn (ZooKeeper $zk, string $path) => $zk->set($path, '', 7);
        return [
            [ZookeeperNoNodeException::class, -101, 'no node', '/missing', $get],
            [ZookeeperNoNodeException::class, -101, 'no node', '/missing/child', $create],
            [ZookeeperAuthenticationException::class, -102, 'not authenticated', '/closed', $get],
            [ZookeeperBadVersionException::class, -103, 'bad version', '/parent', $setVersion7],
            [
                ZookeeperNoChildrenForEphemeralsException::class,
                -108,
                'no children for ephemerals',
                '/ephemeral/child',
                $create,
            ],
            [ZookeeperNodeExistsException::class, -110, 'node exists', '/parent', $create],
            [ZookeeperNotEmptyException::class, -111, 'not empty', '/parent', $delete],
        ];
    }

    /** @dataProvider badInput */
    public function testBadInputThrowsUnsentAndKeepsTheConnection(string $method, array $arguments, string $cause): void
    {
        $proxy = $this->proxy();
        $zk = $this->connect($proxy->address . $this->root);
        $this->observer->create("$this->root/a", 'untouched');
        $zk->getSessionId();
        $proxy->resetCounts();

        $error = self::thrown(ZookeeperException::class, static fn () => $zk->$method(...$arguments));

        $isAcl = str_starts_with($cause, '/^invalid acl');
        self::assertSame($isAcl ? ZooKeeper::INVALIDACL : ZooKeeper::BADARGUMENTS, $error->getCode());
        self::assertMatchesRegularExpression($cause, $error->getMessage());
        self::assertSame('untouched', $zk->get('/a'));
        self::assertSame([1, 0], [$proxy->requests(), $proxy->connections()]);
    }

    public static function badInput(): array
    {
        $path = '/^bad arguments: .*path/';
        $flags = '/^bad arguments: .*(flag|container)/i';
        $acl = '/^invalid acl: ./';
        return [
            'a NUL in the path' => ['set', ["/a\0b", 'changed'], $path],
            'an empty path' => ['get', [''], $path],
            'a relative path' => ['exists', ['a'], $path],
            'a trailing slash' => ['delete', ['/a/'], $path],
            'an empty part' => ['getChildren', ['//a'], $path],
            'a way up' => ['ensurePath', ['/a/../b'], $path],
            'a character beyond the BMP' => ['create', ["/\u{1F600}", ''], $path],
            'a path that is not UTF-8' => ['deleteRecursive', ["/a\xff"], $path],
            '2 MB of data' => ['set', ['/a', str_repeat('x', 2_000_000)], '/^bad arguments: .*1,?048,?575/'],
            'an unknown flag' => ['create', ['/b', '', null, 1 << 20], $flags],
            'an ephemeral container' => ['create', ['/b', '', null, 1 | 4], $flags],
            'an empty ACL' => ['create', ['/b', '', []], $acl],
            'an ACL entry without a scheme' => ['create', ['/b', '', [['perms' => 31, 'id' => 'anyone']]], $acl],
            'an ACL entry that is no array' => ['create', ['/b', '', ['world:anyone']], $acl],
        ];
    }

    public function testMaxPacketFollowsAServerWithALargerLimit(): void
    {
        $this->useOwnServer(new Server(jvm: ['-Djute.maxbuffer=4000000']));
        $zk = $this->connect(options: ['max_packet' => 4_000_000]);
        $value = random_bytes(2_000_000);

        $zk->set($this->root, $value);

        self::assertTrue($zk->get($this->root) === $value);
    }

    public function testEphemeralPathsOfOneSessionAreBounded(): void
    {
        $zk = $this->connect();
        $long = "$this->root/" . str_repeat('x', 100_000);
        $create = static fn (int $n) => $zk->create($long . $n, '', null, ZooKeeper::EPHEMERAL);
        $paths = array_map($create, range(1, 7));

        $error = self::thrown(ZookeeperException::class, static fn () => $create(8));

        self::assertSame(ZooKeeper::BADARGUMENTS, $error->getCode());
        self::assertStringContainsString('768', $error->getMessage());
        $zk->delete($paths[0]);
        $create(8);
        self::assertCount(7, $this->observer->getChildren($this->root));
    }

    /** @dataProvider brokenReplies */
    public function testBrokenReplyDropsTheConnection(string $reply): void
    {
        $address = '127.0.0.1:' . Ports::free();
        $listener = stream_socket_server("tcp://$address");
        $child = $this->php(<<<'PHP'
            try {
                (new ZooKeeper($host, null, 40000))->set('/a', 'b');
            } catch (ZookeeperException $error) {
                say($error->isOutcomeUnknown());
            }
            PHP, ['host' => $address]);
        $socket = stream_socket_accept($listener, Wait::PATIENCE);
        fread($socket, 1024);
        fwrite($socket, Record::sized(pack('NNJ', 0, 40_000, 1) . Record::sized(str_repeat('p', 16)) . "\0"));
        $xid = substr(fread($socket, 1024), 4, 4);

        fwrite($socket, str_replace('XID.', $xid, $reply));

        self::assertTrue($child->receive());
        self::assertSame('', stream_get_contents($socket));
        $child->finish();
    }

    public static function brokenReplies(): array
    {
        return [
            'over 64 MiB' => [pack('N', (64 << 20) + 1) . 'XID.'],
            'a negative length' => [pack('N', -5) . 'XID.'],
            'half a header' => [Record::sized('XID.12')],
            'half a stat' => [Record::sized('XID.' . pack('JN', 1, 0) . 'short')],
            'the reply to another request' => [Record::sized(pack('NJN', 0x7654321, 1, 0) . str_repeat("\0", 68))],
        ];
    }

    public function testObjectsRefuseToBeCopied(): void
    {
        $zk = $this->connect();

        foreach ([$zk, new Lock($zk, $this->root)] as $object) {
            self::thrown(Error::class, static fn () => clone $object);
            self::thrown(Exception::class, static fn () => serialize($object));
        }

        self::assertSame([], $zk->getChildren($this->root));
    }

    public function testCallOnAnObjectThatIsNotOpenThrows(): void
    {
        $closed = $this->connect();
        $closed->close();

        foreach ([new ZooKeeper(), $closed] as $zk) {
            $error = self::thrown(ZookeeperConnectionException::class, fn () => $zk->get($this->root));
            self::assertSame(5998, $error->getCode());
            self::assertStringStartsWith('Zookeeper->connect() was not called', $error->getMessage());
        }
    }
}
