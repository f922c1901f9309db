<?php

declare(strict_types=1);

namespace ZkRs\Tests\Expiry;

use Closure;
use ZkRs\Tests\Core\EventLog;
use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\Proxy;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;
use ZookeeperSessionException;

/** A client behind a proxy, whose session can be expired while others act. */
abstract class ExpiryTestCase extends TestCase
{
    protected const QUEUED = ZooKeeper::EPHEMERAL | ZooKeeper::SEQUENCE;

    protected Proxy $link;
    protected EventLog $session;
    protected ZooKeeper $zk;
    protected string $node;

    protected function setUp(): void
    {
        parent::setUp();
        $this->link = $this->proxy();
        $this->session = new EventLog();
        $this->zk = $this->sharing($this->session);
        $this->node = "$this->root/node";
    }

    /** Another object on the same session. */
    protected function sharing(?callable $watcher = null): ZooKeeper
    {
        return $this->connect($this->link->address, $watcher, options: ['persistent' => 1]);
    }

    protected function createNode(string $data = 'ours', int $flags = ZooKeeper::EPHEMERAL): string
    {
        return $this->zk->create($this->node, $data, null, $flags);
    }

    /** Expires the session while its client is cut off, so that others can act before it recovers. */
    protected function expireWhile(?Closure $meanwhile = null): void
    {
        $this->link->refuse();
        $this->link->expireSessions();
        $meanwhile && $meanwhile();
        $this->eventually(fn () => !$this->zk->isConnected(), 'the client to notice the cut');
        $this->link->heal();
    }

    /** The same, and waits until the session has recovered. */
    protected function recoverAfter(?Closure $meanwhile = null): void
    {
        $expiries = $this->figures()['expiries'];
        $this->expireWhile($meanwhile);
        $this->eventually(function () use ($expiries): bool {
            ['expiries' => $now, 'state' => $state] = $this->figures();
            return $now > $expiries && $state === ZooKeeper::CONNECTED_STATE;
        }, 'a new session');
        ZooKeeper::dispatch();
        ZooKeeper::dispatch();
    }

    protected function rivalTakesTheNode(): void
    {
        $this->observer->create($this->node, 'theirs', flags: Observer::EPHEMERAL);
    }

    protected function comesAndGoes(string $path): void
    {
        $this->observer->delete($this->observer->create($path, flags: Observer::EPHEMERAL));
    }

    protected function owner(): int
    {
        return $this->observer->exists($this->node)['ephemeralOwner'] ?? 0;
    }

    protected static function refused(callable $call): ZookeeperSessionException
    {
        return self::thrown(ZookeeperSessionException::class, $call);
    }

    protected function write(): bool
    {
        return $this->zk->set($this->root, 'written');
    }

    private function figures(): array
    {
        return array_column(ZooKeeper::stats(), null, 'servers')[$this->link->address];
    }
}
