<?php

declare(strict_types=1);

namespace ZkRs\Tests\Pecl;

use ArgumentCountError;
use Closure;
use TypeError;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;
use ZookeeperNoNodeException;

/** Arguments follow the engine's rules for internal functions: by name, coerced, strict, and by reference. */
final class ArgumentTest extends TestCase
{
    private const STAT_KEYS = [
        'czxid', 'mzxid', 'ctime', 'mtime', 'version', 'cversion', 'aversion', 'ephemeralOwner', 'dataLength',
        'numChildren', 'pzxid',
    ];

    public function testArgumentsGoByNameAndOptionalOnesMayBeSkipped(): void
    {
        $zk = new ZooKeeper(recv_timeout: 4000, host: $this->server->address, options: ['persistent' => 0]);
        $this->afterwards($zk->close(...));

        $path = $zk->create(flags: ZooKeeper::SEQUENCE, value: 'first', path: "$this->root/n");
        $zk->set(stat_info: $stat, value: 'second', path: $path);

        self::assertSame("$this->root/n0000000000", $path);
        self::assertSame(1, $stat['version']);
        self::assertSame('sec', $zk->get(max_size: 3, path: $path));
        self::assertSame(4000, $zk->getRecvTimeout());
        self::assertTrue($zk->delete(version: 1, path: $path));
    }

    public function testSkippedTimeoutComesFromTheSetting(): void
    {
        $child = $this->php(<<<'PHP'
            $zk = new Zookeeper($host, options: ['persistent' => 0]);
            $zk->exists('/');
            say($zk->getRecvTimeout());
            PHP, ini: ['zookeeper.recv_timeout' => 3000]);

        self::assertSame(3000, $child->receive());
    }

    public function testScalarsAreCoercedWithoutStrictTypes(): void
    {
        $child = $this->php(<<<'PHP'
            $zk = new Zookeeper($host . $root, null, '4000');
            $path = new class {
                public function __toString(): string { return '/stringable'; }
            };
            $zk->create('/int', 42, [['perms' => '31', 'scheme' => 'world', 'id' => 'anyone']], '0');
            $zk->create('/float', 1.5, null, false);
            $zk->create($path, true);
            $zk->set('/int', 43, '0');
            say([$zk->get('/int', null, $stat, 1.0), $zk->getRecvTimeout()]);
            PHP);

        self::assertSame(['4', 4000], $child->receive());
        self::assertSame('43', $this->observer->get("$this->root/int"));
        self::assertSame('1.5', $this->observer->get("$this->root/float"));
        self::assertSame('1', $this->observer->get("$this->root/stringable"));
    }

    /** @dataProvider wrongTypes */
    public function testStrictTypesRefuseWhatDoesNotFit(string $message, Closure $call): void
    {
        $zk = $this->connect($this->server->address . $this->root);

        $error = self::thrown(TypeError::class, static fn () => $call($zk));

        self::assertStringContainsString($message, $error->getMessage());
        self::assertSame([], $this->observer->getChildren($this->root));
    }

    public static function wrongTypes(): array
    {
        return [
            ['#2 ($value) must be of type ?string, int given', static fn ($zk) => $zk->create('/a', 42)],
            ['#3 ($acl) must be of type ?array, string given', static fn ($zk) => $zk->create('/a', '', 'open')],
            ['#4 ($flags) must be of type int, string given', static fn ($zk) => $zk->create('/a', '', null, '1')],
            ['#1 ($path) must be of type string, null given', static fn ($zk) => $zk->exists(null)],
            ['#2 ($watcher_cb) must be a valid callback or null', static fn ($zk) => $zk->get('/', 'no_such')],
            ['#2 ($version) must be of type int, float given', static fn ($zk) => $zk->delete('/a', 1.0)],
            ['#1 ($watcher_cb) must be a valid callback', static fn ($zk) => $zk->setWatcher(null)],
        ];
    }

    public function testArgumentsAreCountedBeforeTheObjectIsLookedAt(): void
    {
        $unconnected = new ZooKeeper();

        $tooFew = self::thrown(ArgumentCountError::class, static fn () => $unconnected->get());
        $tooMany = self::thrown(ArgumentCountError::class, static fn () => $unconnected->getState(1));

        self::assertSame('ZooKeeper::get() expects at least 1 argument, 0 given', $tooFew->getMessage());
        self::assertSame('ZooKeeper::getState() expects exactly 0 arguments, 1 given', $tooMany->getMessage());
    }

    public function testStatReplacesWhateverTheVariableHeld(): void
    {
        $zk = $this->connect();
        [$fromSet, $fromGet] = ['text', new ZooKeeper()];

        self::assertTrue($zk->set($this->root, 'abc', -1, $fromSet));
        $zk->get($this->root, null, $fromGet);

        foreach ([$fromSet, $fromGet, $zk->exists($this->root), $zk->getAcl($this->root)[0]] as $stat) {
            self::assertSame(self::STAT_KEYS, array_keys($stat));
            self::assertEquals($this->observer->exists($this->root), $stat);
        }
    }

    public function testStatChangesNoCopyOfTheArrayAndNothingOnAFailure(): void
    {
        $zk = $this->connect();
        $zk->get($this->root, null, $stat);
        $earlier = $stat;

        $zk->set($this->root, '', -1, $stat);
        self::thrown(ZookeeperNoNodeException::class, function () use ($zk, &$stat): void {
            $zk->get("$this->root/missing", null, $stat);
        });

        self::assertSame([0, 1], [$earlier['version'], $stat['version']]);
    }

    public function testStatRespectsTheTypeOfAProperty(): void
    {
        $zk = $this->connect();
        $holder = new class {
            public ?array $fitting = null;
            public int $number = 7;
        };

        $zk->get($this->root, null, $holder->fitting);
        self::thrown(TypeError::class, fn () => $zk->get($this->root, null, $holder->number));

        self::assertSame(self::STAT_KEYS, array_keys($holder->fitting));
        self::assertSame(7, $holder->number);
    }

    public function testMaxSizeCutsTheValueOnlyIfItIsPositive(): void
    {
        $zk = $this->connect();
        $this->observer->set($this->root, 'abcdef');
        $read = fn (int $maxSize): ?string => $zk->get($this->root, max_size: $maxSize);

        self::assertSame(['ab', 'abcdef', 'abcdef', 'abcdef'], array_map($read, [2, 0, -1, PHP_INT_MAX]));
    }
}
