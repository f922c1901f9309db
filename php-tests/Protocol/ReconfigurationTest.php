<?php

declare(strict_types=1);

namespace ZkRs\Tests\Protocol;

use ZkRs\Tests\Harness\Ensemble;
use ZkRs\Tests\Harness\Server;
use ZkRs\Tests\Harness\TestCase;
use ZkRs\Tests\Security\Acl;
use ZooKeeper;
use ZookeeperAuthenticationException;
use ZookeeperBadVersionException;
use ZookeeperConfig;
use ZookeeperConnectionException;

/** ZookeeperConfig reads, watches and changes the members of a real ensemble. */
final class ReconfigurationTest extends TestCase
{
    use SharesServers;

    private const NODE = '/zookeeper/config';
    private const SUPERUSER = 'super:secret';

    public function testConfigurationIsReadWhateverTheChroot(): void
    {
        $config = $this->connect($this->server->address . $this->root)->getConfig();

        self::assertSame($this->observer->get(self::NODE), $config->get(null, $stat));
        self::assertEquals($this->observer->exists(self::NODE), $stat);
        self::assertCount(3, self::members($config->get()));
    }

    public function testMembersAreRemovedAddedAndReplacedWhileAWatcherListens(): void
    {
        $zk = $this->connect($this->server->address . $this->root);
        $zk->addAuth('digest', self::SUPERUSER);
        $config = $zk->getConfig();
        $all = self::members($config->get(static function ($type, $state, $path) use ($config, &$heard): void {
            $heard = [$type, $path, $config->get()];
        }));
        $awaitNews = function (string $expected) use (&$heard): void {
            $this->eventuallySame([ZooKeeper::CHANGED_EVENT, self::NODE, $expected], static function () use (&$heard) {
                return $heard;
            });
        };
        $id = array_search(self::ensemble()->followers()[0], self::ensemble()->servers, true);

        $smaller = $config->remove((string) $id, self::version($config->get()), $stat);
        self::assertSame(array_diff_key($all, [$id => 0]), self::members($smaller));
        self::assertSame([$smaller, strlen($smaller)], [$this->observer->get(self::NODE), $stat['dataLength']]);
        $awaitNews($smaller);

        self::assertSame($all, self::members($larger = $config->add($all[$id])));
        $awaitNews($larger);

        self::ensemble()->start();
        $replaced = $config->set(implode(',', $all));
        $awaitNews($replaced);

        self::assertSame([$all, $replaced], [self::members($replaced), $this->observer->get(self::NODE)]);
    }

    public function testChangeNeedsTheRightAndTheCurrentVersion(): void
    {
        $before = $this->observer->get(self::NODE);
        $other = self::version($before) + 1;
        $anonymous = $this->connect()->getConfig();
        $privileged = $this->connect(options: ['auth' => self::SUPERUSER])->getConfig();

        self::thrown(ZookeeperAuthenticationException::class, static fn () => $anonymous->remove('3'));
        self::thrown(ZookeeperBadVersionException::class, static fn () => $privileged->remove('3', $other));

        self::assertSame($before, $this->observer->get(self::NODE));
    }

    public function testConfigWithoutAnOpenObjectThrows(): void
    {
        $zk = new ZooKeeper($this->server->address, options: ['persistent' => 0]);
        $ofClosed = $zk->getConfig();
        $zk->close();

        foreach ([$ofClosed, new ZookeeperConfig()] as $config) {
            self::assertSame(5998, self::thrown(ZookeeperConnectionException::class, $config->get(...))->getCode());
        }
    }

    protected function defaultServer(): Server
    {
        return self::ensemble()->leader();
    }

    private static function ensemble(): Ensemble
    {
        return self::shared('ensemble', static fn (): Ensemble => (new Ensemble(
            ['reconfigEnabled' => true, 'standaloneEnabled' => false],
            ['-Dzookeeper.DigestAuthenticationProvider.superDigest=' . Acl::digest(self::SUPERUSER)],
        ))->start());
    }

    /** @return array<int, string> Lines by server id. */
    private static function members(string $configuration): array
    {
        preg_match_all('/^server\.(\d+)=.*$/m', $configuration, $lines);
        return array_combine($lines[1], $lines[0]);
    }

    private static function version(string $configuration): int
    {
        return hexdec(explode('version=', $configuration)[1]);
    }
}
