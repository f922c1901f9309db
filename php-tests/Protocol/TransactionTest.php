<?php

declare(strict_types=1);

namespace ZkRs\Tests\Protocol;

use Closure;
use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;
use ZooKeeper\Transaction;
use ZookeeperBadVersionException;
use ZookeeperConnectionException;
use ZookeeperException;
use ZookeeperNodeExistsException;
use ZookeeperNoNodeException;
use ZookeeperNotEmptyException;

/** The steps of a transaction happen together or not at all. */
final class TransactionTest extends TestCase
{
    public function testStepsHappenInOneRequestAndEachHasItsResult(): void
    {
        $proxy = $this->proxy();
        $zk = $this->connect($proxy->address);
        $this->observer->create("$this->root/old");
        $readOnly = [['perms' => ZooKeeper::PERM_READ, 'scheme' => 'world', 'id' => 'anyone']];

        $results = $zk->transaction()
            ->check($this->root, 0)
            ->create("$this->root/new", null)
            ->create("$this->root/new/n-", "\0\xff", $readOnly, ZooKeeper::SEQUENCE)
            ->create("$this->root/box", '', flags: ZooKeeper::CONTAINER)
            ->set($this->root, 'changed', 0)
            ->delete("$this->root/old", 0)
            ->commit();

        $numbered = "$this->root/new/n-0000000000";
        self::assertSame([true, "$this->root/new", $numbered, "$this->root/box", true, true], $results);
        self::assertSame(['box', 'new'], $this->observer->getChildren($this->root));
        self::assertSame([null, "\0\xff"], [$this->observer->get("$this->root/new"), $this->observer->get($numbered)]);
        self::assertSame($readOnly, $this->observer->getAcl($numbered));
        self::assertSame($this->observer->exists($this->root)['mzxid'], $this->observer->exists($numbered)['czxid']);
        self::assertSame([1, 1], [$proxy->requests(), $proxy->requests(Opcode::MULTI)]);
    }

    /** @dataProvider failingSteps */
    public function testFailingStepThrowsItsExceptionAndUndoesTheRest(string $class, string $path, Closure $step): void
    {
        $zk = $this->connect($this->server->address . $this->root);
        $this->observer->ensurePath("$this->root/parent/child");
        $transaction = $step($zk->transaction()->create('/before', ''), $path)->create('/after', '');

        $error = self::thrown($class, $transaction->commit(...));

        self::assertSame([$path, false], [$error->getPath(), $error->isOutcomeUnknown()]);
        self::assertSame(['parent'], $this->observer->getChildren($this->root));
    }

    public static function failingSteps(): array
    {
        return [
            [ZookeeperNodeExistsException::class, '/parent', static fn (Transaction $t, $at) => $t->create($at, '')],
            [ZookeeperNoNodeException::class, '/missing', static fn (Transaction $t, $at) => $t->set($at, '')],
            [ZookeeperNoNodeException::class, '/missing', static fn (Transaction $t, $at) => $t->check($at)],
            [ZookeeperBadVersionException::class, '/parent', static fn (Transaction $t, $at) => $t->check($at, 7)],
            [ZookeeperNotEmptyException::class, '/parent', static fn (Transaction $t, $at) => $t->delete($at)],
        ];
    }

    public function testNoStepsAndALoneCheckAreTransactionsToo(): void
    {
        $zk = $this->connect();

        self::assertSame([], $zk->transaction()->commit());
        self::assertSame([true], $zk->transaction()->check($this->root, 0)->commit());
        self::thrown(ZookeeperBadVersionException::class, $zk->transaction()->check($this->root, 1)->commit(...));
    }

    public function testBadPathOrTooMuchDataThrowsUnsent(): void
    {
        $proxy = $this->proxy();
        $zk = $this->connect($proxy->address . $this->root);
        $half = str_repeat('x', 600_000);

        $badPath = self::thrown(
            ZookeeperException::class,
            static fn () => $zk->transaction()->create('/a', '')->delete('b')->commit(),
        );
        $tooBig = self::thrown(
            ZookeeperException::class,
            static fn () => $zk->transaction()->create('/a', $half)->create('/b', $half)->commit(),
        );

        self::assertSame([-8, -8], [$badPath->getCode(), $tooBig->getCode()]);
        self::assertStringContainsString('1048575', $tooBig->getMessage());
        self::assertSame(0, $proxy->requests());
    }

    public function testLostReplyIsReportedAndNeverSentTwice(): void
    {
        $proxy = $this->proxy();
        $zk = $this->connect($proxy->address . $this->root);
        $proxy->dropReply(Opcode::MULTI);

        $transaction = $zk->transaction()->set('/', 'once')->create('/n-', '', flags: ZooKeeper::SEQUENCE);
        $error = self::thrown(ZookeeperConnectionException::class, $transaction->commit(...));

        self::assertTrue($error->isOutcomeUnknown());
        self::assertSame(['n-0000000000'], $zk->getChildren('/'));
        self::assertSame(1, $proxy->requests(Opcode::MULTI));
    }

    public function testTransactionKeepsItsObjectAliveButNotOpen(): void
    {
        $orphan = (new ZooKeeper($this->server->address, options: ['persistent' => 0]))->transaction();
        $zk = new ZooKeeper($this->server->address, options: ['persistent' => 0]);
        $late = $zk->transaction()->set($this->root, 'late');
        $zk->close();

        $orphan->set($this->root, 'orphan')->commit();

        self::assertSame(5998, self::thrown(ZookeeperConnectionException::class, $late->commit(...))->getCode());
        self::assertSame('orphan', $this->observer->get($this->root));
    }
}
