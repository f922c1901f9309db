<?php

declare(strict_types=1);

namespace ZkRs\Tests\Security;

use ZkRs\Tests\Core\EventLog;
use ZkRs\Tests\Harness\Proxy;
use ZooKeeper;

/** The one story that every way of connecting must live through. For a TestCase. */
trait KeepsIdentity
{
    /**
     * Cuts the link and then expires the session, and shows after each that calls, a watch and an
     * ephemeral node still work on nodes that only this identity may touch.
     *
     * @param list<array{perms: int, scheme: string, id: string}> $acl
     */
    private function assertSurvivesReconnectAndExpiry(ZooKeeper $zk, Proxy $link, array $acl): void
    {
        $zk->setWatcher($session = new EventLog());
        $private = $zk->create("$this->root/private", 'first', $acl);
        $presence = $zk->create("$private/presence", 'here', $acl, ZooKeeper::EPHEMERAL);
        $zk->get($private, $watcher = new EventLog());
        $first = $zk->getSessionId();

        $link->cut();
        $session->awaitState(ZooKeeper::CONNECTING_STATE);
        $zk->set($private, 'after the reconnect');
        $watcher->await(1);
        self::assertSame($first, $zk->getSessionId());

        $this->expire($zk);
        $session->awaitEvent(ZooKeeper::EPHEMERAL_RESTORED_EVENT, $presence);
        $zk->set($private, 'after the expiry');
        $watcher->await(2);

        self::assertNotSame($first, $zk->getSessionId());
        self::assertSame([$presence], $this->server->ephemerals()[$zk->getSessionId()]);
        self::assertSame(['here', $acl], [$zk->get($presence), $zk->getAcl($presence)[1]]);
    }
}
