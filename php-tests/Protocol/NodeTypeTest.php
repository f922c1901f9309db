<?php

declare(strict_types=1);

namespace ZkRs\Tests\Protocol;

use ZkRs\Tests\Harness\Server;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;
use ZookeeperException;

/** Containers and TTL nodes, on a server that reaps them promptly. */
final class NodeTypeTest extends TestCase
{
    use SharesServers;

    private const HOUR_MS = 3_600_000;

    public function testContainerGoesOnceItsLastChildHas(): void
    {
        $zk = $this->connect($this->server->address . $this->root);
        $zk->create('/plain', '');
        self::assertSame('/alone', $zk->create('/alone', 'data', null, ZooKeeper::CONTAINER));
        $zk->transaction()->create('/batched', '', flags: ZooKeeper::CONTAINER)->create('/busy', '', null, 4)->commit();

        foreach (['/plain', '/alone', '/batched', '/busy'] as $parent) {
            $zk->create("$parent/child", '');
        }
        foreach (['/plain', '/alone', '/batched'] as $parent) {
            $zk->delete("$parent/child");
        }

        $this->eventuallySame(['busy', 'plain'], fn (): array => $this->observer->getChildren($this->root));
    }

    public function testTtlNodeOutlivesItsObjectButNotItsTime(): void
    {
        $zk = new ZooKeeper($this->server->address . $this->root, options: ['persistent' => 0]);
        $acl = [['perms' => ZooKeeper::PERM_READ, 'scheme' => 'world', 'id' => 'anyone']];

        self::assertSame('/n-0000000000', $zk->createWithTtl('/n-', 'data', self::HOUR_MS, $acl, ZooKeeper::SEQUENCE));
        self::assertSame('/brief', $zk->createWithTtl('/brief', null, 50));
        $zk->close();

        $this->eventuallySame(['n-0000000000'], fn (): array => $this->observer->getChildren($this->root));
        self::assertSame('data', $this->observer->get("$this->root/n-0000000000"));
        self::assertSame($acl, $this->observer->getAcl("$this->root/n-0000000000"));
    }

    /** @dataProvider impossibleTtlNodes */
    public function testImpossibleTtlNodeIsRefusedWithTheCause(int $ttlMs, int $flags): void
    {
        $zk = $this->connect($this->server->address . $this->root);

        $error = self::thrown(ZookeeperException::class, fn () => $zk->createWithTtl('/a', '', $ttlMs, null, $flags));

        self::assertMatchesRegularExpression('/^bad arguments: .*(ttl|time to live)/i', $error->getMessage());
        self::assertSame([], $this->observer->getChildren($this->root));
    }

    public static function impossibleTtlNodes(): array
    {
        return [
            'no time' => [0, 0],
            'negative' => [-1, 0],
            'more than the server can store' => [1 << 40, 0],
            'ephemeral' => [self::HOUR_MS, ZooKeeper::EPHEMERAL],
            'a container' => [self::HOUR_MS, ZooKeeper::CONTAINER],
        ];
    }

    protected function defaultServer(): Server
    {
        return self::shared('reaping', fn () => (new Server(jvm: ['-Dznode.container.checkIntervalMs=50']))->start());
    }
}
