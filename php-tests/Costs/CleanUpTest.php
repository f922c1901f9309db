<?php

declare(strict_types=1);

namespace ZkRs\Tests\Costs;

use ZkRs\Tests\Harness\Reaper;
use ZkRs\Tests\Harness\TestCase;

/** What it costs to remove the nodes that an object leaves behind, counted with strace. */
final class CleanUpTest extends TestCase
{
    private const OBJECTS = 100;

    public function testSocketIsNotHandedToTheKeeperAndBack(): void
    {
        $trace = Reaper::scratchFolder('strace') . '/trace';
        $program = $this->php(<<<'PHP'
            $keepsTheSession = new ZooKeeper($host);
            $anyone = [['perms' => ZooKeeper::PERM_ALL, 'scheme' => 'world', 'id' => 'anyone']];
            for ($count = 0; $count < $objects; $count++) {
                $zk = new ZooKeeper($host);
                $zk->create("$root/node-$count", '', $anyone, ZooKeeper::EPHEMERAL | ZooKeeper::SEQUENCE);
                unset($zk);
            }
            say('done');
            hear();
            PHP, ['objects' => self::OBJECTS], wrapper: ['strace', '-f', '-e', 'trace=epoll_ctl', '-o', $trace]);

        self::assertSame('done', $program->receive());

        self::assertSame([], $this->observer->getChildren($this->root));
        $armings = substr_count(file_get_contents($trace), 'epoll_ctl(');
        self::assertGreaterThan(0, $armings);
        self::assertLessThan(self::OBJECTS / 2, $armings);
    }
}
