<?php

declare(strict_types=1);

namespace ZkRs\Tests\Protocol;

use ZkRs\Tests\Core\EventLog;
use ZkRs\Tests\Harness\Ensemble;
use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;
use ZooKeeper\Lock;
use ZookeeperConnectionException;
use ZookeeperException;

/** With `read_only`, reads go on while the ensemble has no quorum. One story, since an ensemble is slow to start. */
final class ReadOnlyTest extends TestCase
{
    private const NOT_READ_ONLY = -119;

    public function testReadsOutlastTheQuorumAndWritesResumeWithIt(): void
    {
        $ensemble = $this->own(new Ensemble(
            ['localSessionsEnabled' => true, 'localSessionsUpgradingEnabled' => true],
            ['-Dreadonlymode.enabled=true'],
        ))->start();
        [1 => $survivor, 2 => $second, 3 => $third] = $ensemble->servers;
        $veteran = $this->connect($survivor->address, $log = new EventLog(), 3000, ['read_only' => 1]);
        $veteran->create('/flag', 'on');
        $lock = new Lock($veteran, '/lock');
        $lock->acquire();

        $second->stop();
        $third->stop();
        // Such a server resumes no session that the ensemble knows, so this takes an expiry.
        $log->awaitState(ZooKeeper::READONLY_STATE);
        $newcomer = $this->connect($ensemble->address(), options: ['read_only' => 1]);
        $strict = $this->connect($survivor->address, options: ['connect_timeout' => 300]);

        self::assertFalse($lock->isHeld());
        $lock->release();
        self::thrown(ZookeeperConnectionException::class, static fn () => $strict->get('/flag'));
        foreach ([$veteran, $newcomer] as $zk) {
            self::assertSame(['on', ZooKeeper::READONLY_STATE], [$zk->get('/flag'), $zk->getState()]);
            $refusal = self::thrown(ZookeeperException::class, static fn () => $zk->set('/flag', 'off'));
            self::assertSame([self::NOT_READ_ONLY, false], [$refusal->getCode(), $refusal->isOutcomeUnknown()]);
            self::assertStringContainsString('read-only', $refusal->getMessage());
        }
        self::thrown(ZookeeperException::class, static fn () => (new Lock($newcomer, '/other'))->tryAcquire());
        $newcomer->get('/flag', $watcher = new EventLog());

        $ensemble->start();
        $this->eventuallySame(ZooKeeper::CONNECTED_STATE, $newcomer->getState(...));
        $this->eventuallySame(ZooKeeper::CONNECTED_STATE, $veteran->getState(...));
        $newcomer->set('/flag', 'off');

        $watcher->awaitEvent(ZooKeeper::CHANGED_EVENT, '/flag');
        self::assertSame('off', $this->own(new Observer($ensemble->leader()->address))->get('/flag'));
    }
}
