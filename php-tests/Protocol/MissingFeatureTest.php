<?php

declare(strict_types=1);

namespace ZkRs\Tests\Protocol;

use Closure;
use ZkRs\Tests\Harness\Server;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;
use ZookeeperException;

/** A feature that the server has switched off, or is too old for, throws and says so. */
final class MissingFeatureTest extends TestCase
{
    public function testTtlNodeNamesTheSwitchAndKeepsTheSession(): void
    {
        $this->useOwnServer(new Server(jvm: ['-Dzookeeper.extendedTypesEnabled=false']));
        $zk = $this->connect($this->server->address . $this->root);
        $session = $zk->getSessionId();

        $error = self::thrown(ZookeeperException::class, static fn () => $zk->createWithTtl('/a', '', 1000));

        self::assertSame(ZooKeeper::UNIMPLEMENTED, $error->getCode());
        self::assertStringContainsString('extendedTypesEnabled', $error->getMessage());
        self::assertSame([[], $session], [$zk->getChildren('/'), $zk->getSessionId()]);
    }

    public function testReconfigurationNamesTheSwitch(): void
    {
        $config = $this->connect()->getConfig();

        $error = self::thrown(ZookeeperException::class, static fn () => $config->remove('2'));

        self::assertStringContainsString('reconfigEnabled', $error->getMessage());
    }

    /** @dataProvider newerCalls */
    public function testServerThatDoesNotKnowACallIsCalledTooOld(Closure $call): void
    {
        $zk = $this->connect($this->php(__DIR__ . '/fixtures/old-server.php', extensions: [])->receive());

        $error = self::thrown(ZookeeperException::class, static fn () => $call($zk));

        self::assertSame(ZooKeeper::UNIMPLEMENTED, $error->getCode());
        self::assertMatchesRegularExpression('/too old.*ZooKeeper 3\.\d/', $error->getMessage());
    }

    public static function newerCalls(): array
    {
        return [
            'whoAmI' => [static fn (ZooKeeper $zk) => $zk->whoAmI()],
            'getMany' => [static fn (ZooKeeper $zk) => $zk->getMany(['/a', '/b'])],
            'getEphemerals' => [static fn (ZooKeeper $zk) => $zk->getEphemerals()],
            'countDescendants' => [static fn (ZooKeeper $zk) => $zk->countDescendants('/')],
        ];
    }
}
