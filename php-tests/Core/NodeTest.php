<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;
use ZookeeperBadVersionException;
use ZookeeperException;

/** Reading and writing nodes, as the server sees it. */
final class NodeTest extends TestCase
{
    /** @dataProvider values */
    public function testDataArrivesAndReturnsUnchanged(?string $value): void
    {
        $zk = $this->connect();
        $this->observer->create("$this->root/set", 'old');

        self::assertSame("$this->root/created", $zk->create("$this->root/created", $value));
        self::assertTrue($zk->set("$this->root/set", $value));

        foreach (["$this->root/created", "$this->root/set"] as $path) {
            self::assertSame($value, $this->observer->get($path));
            self::assertSame($value, $zk->get($path));
        }
    }

    public static function values(): array
    {
        return [
            'null' => [null],
            'empty' => [''],
            'every byte' => [implode(array_map('chr', range(0, 255)))],
            'a million bytes' => [str_repeat("\0\xff345678", 125_000)],
        ];
    }

    public function testStatIsTheServers(): void
    {
        $zk = $this->connect();
        $this->observer->create("$this->root/child");

        $zk->set($this->root, 'three', -1, $fromSet);
        $zk->get($this->root, null, $fromGet);

        $stat = $this->observer->exists($this->root);
        self::assertSame([$stat, $stat, $stat], [$fromSet, $fromGet, $zk->exists($this->root)]);
        self::assertFalse($zk->exists("$this->root/missing"));
    }

    public function testVersionsGuardSetAndDelete(): void
    {
        $zk = $this->connect();
        $zk->set($this->root, 'first', 0);

        self::thrown(ZookeeperBadVersionException::class, fn () => $zk->set($this->root, 'second', 0));
        self::thrown(ZookeeperBadVersionException::class, fn () => $zk->delete($this->root, 0));

        self::assertSame('first', $this->observer->get($this->root));
        self::assertTrue($zk->delete($this->root, 1));
        self::assertFalse($this->observer->exists($this->root));
    }

    public function testSequentialNodesAreNumberedAndListed(): void
    {
        $zk = $this->connect();

        $first = $zk->create("$this->root/größe-", '', null, ZooKeeper::SEQUENCE);
        $second = $zk->create("$this->root/", '', null, ZooKeeper::SEQUENCE | ZooKeeper::EPHEMERAL);

        self::assertSame(["$this->root/größe-0000000000", "$this->root/0000000001"], [$first, $second]);
        self::assertEqualsCanonicalizing(['größe-0000000000', '0000000001'], $zk->getChildren($this->root));
        self::assertSame([$second], $this->server->ephemerals()[$zk->getSessionId()]);
    }

    public function testValueIsWholeWhileAnotherClientChangesItsSize(): void
    {
        $zk = $this->connect();
        $this->observer->set($this->root, 'a');
        $writer = $this->php(<<<'PHP'
            $other = new ZkRs\Tests\Harness\Observer($host);
            say('writing');
            for ($i = 0; $i < 100_000; $i++) {
                $other->set($root, $i % 2 ? 'a' : str_repeat('b', 5000));
            }
            PHP);
        $writer->receive();

        $seen = ['a' => 0, str_repeat('b', 5000) => 0];
        for ($reads = 0; ($reads < 500 || min($seen) < 50) && $writer->isRunning(); $reads++) {
            $value = $zk->get($this->root);
            $seen[$value] = ($seen[$value] ?? 0) + 1;
        }

        self::assertSame([1, 5000], array_map('strlen', array_keys($seen)));
        self::assertGreaterThanOrEqual(50, min($seen));
    }

    public function testEnsurePathMakesWhatIsMissingAndKeepsTheRest(): void
    {
        $zk = $this->connect();
        $this->observer->create("$this->root/a", 'kept');

        $zk->ensurePath("$this->root/a/b/c");
        $zk->ensurePath("$this->root/a/b/c");
        $zk->ensurePath('/');
        $zk->close();

        self::assertSame(['c'], $this->observer->getChildren("$this->root/a/b"));
        self::assertSame('kept', $this->observer->get("$this->root/a"));
    }

    public function testDeleteRecursiveTakesASubtreeAndNothingBesideIt(): void
    {
        $zk = $this->connect();
        foreach (['tree/a/deep/er', 'tree/b', 'tree-2/a'] as $path) {
            $this->observer->ensurePath("$this->root/$path");
        }

        $zk->deleteRecursive("$this->root/tree");
        $zk->deleteRecursive("$this->root/tree");

        self::assertSame(['tree-2'], $this->observer->getChildren($this->root));
        self::assertSame(['a'], $this->observer->getChildren("$this->root/tree-2"));
    }

    public function testDeleteRecursiveRefusesTheTop(): void
    {
        $zk = $this->connect($this->server->address . $this->root);
        $this->observer->create("$this->root/child");

        $error = self::thrown(ZookeeperException::class, static fn () => $zk->deleteRecursive('/'));

        self::assertSame(ZooKeeper::BADARGUMENTS, $error->getCode());
        self::assertSame(['child'], $this->observer->getChildren($this->root));
    }

    public function testTreeCallsAreSafeAgainstConcurrentCallers(): void
    {
        $children = array_map(fn () => $this->php(<<<'PHP'
            $zk = new ZooKeeper($host);
            hear();
            for ($round = 0; $round < 40; $round++) {
                $zk->ensurePath("$root/tree/a/b/" . getmypid());
                $zk->deleteRecursive("$root/tree");
            }
            PHP), range(1, 3));

        array_map(static fn (PhpProcess $child) => $child->send(), $children);
        array_map(static fn (PhpProcess $child) => $child->finish(), $children);

        self::assertSame([], $this->observer->getChildren($this->root));
    }
}
