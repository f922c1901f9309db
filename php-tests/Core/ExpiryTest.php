<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use Closure;
use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\Proxy;
use ZkRs\Tests\Harness\TestCase;
use ZkRs\Tests\Harness\Wire;
use ZooKeeper;
use ZookeeperConnectionException;
use ZookeeperNodeExistsException;
use ZookeeperNoNodeException;
use ZookeeperSessionException;

/** After an expiry the same object works on: what can safely come back does, and the rest is called lost. */
final class ExpiryTest extends TestCase
{
    private Proxy $link;
    private EventLog $session;
    private ZooKeeper $zk;
    private string $node;

    protected function setUp(): void
    {
        parent::setUp();
        $this->link = $this->proxy();
        $this->session = new EventLog();
        $this->zk = $this->connect($this->link->address, $this->session, options: ['persistent' => 1]);
        $this->node = "$this->root/node";
    }

    public function testDaemonGetsItsWatchAndNodeBackWithoutRunningAnyPhp(): void
    {
        $daemon = $this->php(<<<'PHP'
            $zk = new ZooKeeper($host);
            $zk->create("$root/node", 'alive', null, ZooKeeper::EPHEMERAL);
            $zk->get($root, fn () => say($zk->get($root)));
            say([$zk->getSessionId(), bin2hex($zk->getClientId()[1])]);
            hear();
            $zk->set("$root/node", 'writing again');
            say($zk->getSessionId());
            ZooKeeper::wait();
            PHP);
        [$old, $password] = $daemon->receive();

        $this->server->expire($old, hex2bin($password));

        $new = $this->eventually($this->owner(...), 'the node to come back');
        self::assertNotSame($old, $new);
        self::assertSame('alive', $this->observer->get($this->node));
        $this->eventually(fn () => in_array($this->root, $this->server->watches()[$new] ?? []), 'the watch');
        self::assertSame($new, $daemon->ask());
        $this->observer->set($this->root, 'heard');
        self::assertSame('heard', $daemon->receive());
    }

    public function testNodeComesBackWithItsLatestDataAndAcl(): void
    {
        $acl = [['perms' => ZooKeeper::PERM_READ | ZooKeeper::PERM_ADMIN, 'scheme' => 'world', 'id' => 'anyone']];
        $this->zk->create($this->node, 'first', null, ZooKeeper::EPHEMERAL);
        $this->zk->set($this->node, 'latest');
        $this->zk->setAcl($this->node, -1, $acl);

        $this->expireWhile();

        self::assertSame('latest', $this->zk->get($this->node), 'a call waits for the recovery');
        self::assertSame($acl, $this->observer->getAcl($this->node));
        self::assertSame($this->zk->getSessionId(), $this->owner());
        $this->session->awaitEvent(ZooKeeper::EPHEMERAL_RESTORED_EVENT, $this->node);
        self::assertContains(ZooKeeper::EXPIRED_SESSION_STATE, $this->session->states());
        self::assertSame([ZooKeeper::CONNECTED_STATE], array_slice($this->session->states(), -1));
        $this->zk->close();
        self::assertFalse($this->observer->exists($this->node));
    }

    public function testLoserCanNeitherWriteNorUnlockItsRival(): void
    {
        $this->zk->create($this->node, 'ours', null, ZooKeeper::EPHEMERAL);

        $this->expireWhile($this->rivalTakesTheNode(...));

        $writes = [fn () => $this->zk->set($this->root, 'as leader'), fn () => $this->zk->delete($this->node)];
        foreach ($writes as $write) {
            $error = self::thrown(ZookeeperSessionException::class, $write);
            self::assertStringContainsString($this->node, $error->getMessage());
            self::assertStringContainsString('connect()', $error->getMessage());
        }
        self::assertSame(0, $this->link->requests([Opcode::SET_DATA, Opcode::DELETE]));
        $this->session->awaitEvent(ZooKeeper::EPHEMERAL_LOST_EVENT, $this->node);
        self::assertSame('theirs', $this->zk->get($this->node));
        $this->zk->close();
        self::assertSame($this->observer->sessionId(), $this->owner());
    }

    public function testNewEphemeralNodeLiftsTheBanExceptOnTheLostPath(): void
    {
        $this->zk->create($this->node, 'ours', null, ZooKeeper::EPHEMERAL);
        $this->zk->create("$this->root/kept", '', null, ZooKeeper::EPHEMERAL);
        $this->expireWhile($this->rivalTakesTheNode(...));
        self::thrown(ZookeeperSessionException::class, fn () => $this->zk->create("$this->root/persistent", ''));
        self::assertTrue($this->zk->delete("$this->root/kept"), 'it may delete what it still owns');

        $this->zk->create("$this->root/another", '', null, ZooKeeper::EPHEMERAL);

        self::assertTrue($this->zk->set($this->root, 'allowed'));
        self::thrown(ZookeeperSessionException::class, fn () => $this->zk->set($this->node, 'ours'));
        self::thrown(ZookeeperSessionException::class, fn () => $this->zk->delete($this->node));
        $acl = $this->observer->getAcl($this->node);
        self::thrown(ZookeeperSessionException::class, fn () => $this->zk->setAcl($this->node, -1, $acl));
        $this->observer->delete($this->node);
        $this->zk->create($this->node, 'ours again', null, ZooKeeper::EPHEMERAL);
        self::assertTrue($this->zk->delete($this->node));
    }

    public function testBanHitsOnlyTheLoserAndEndsWithConnect(): void
    {
        $sibling = $this->connect($this->link->address, options: ['persistent' => 1]);
        $this->zk->create($this->node, 'ours', null, ZooKeeper::EPHEMERAL);
        $this->expireWhile($this->rivalTakesTheNode(...));

        self::assertTrue($sibling->set($this->root, 'from the sibling'));
        self::thrown(ZookeeperSessionException::class, fn () => $this->zk->set($this->root, 'from the loser'));
        $this->zk->connect($this->link->address);
        self::assertTrue($this->zk->set($this->root, 'from a fresh start'));
    }

    /** @dataProvider lockNodes */
    public function testLockNodeIsLostEvenIfItsPathIsFree(Closure $claim): void
    {
        $path = $claim($this->zk, $this->node);

        $this->expireWhile();

        $this->session->awaitEvent(ZooKeeper::EPHEMERAL_LOST_EVENT, $path);
        self::thrown(ZookeeperSessionException::class, fn () => $this->zk->set($this->root, 'as holder'));
        self::assertSame([], $this->observer->getChildren($this->root));
    }

    public static function lockNodes(): array
    {
        return [
            'a sequential node' => [
                static fn ($zk, $path) => $zk->create($path, '', null, ZooKeeper::EPHEMERAL | ZooKeeper::SEQUENCE),
            ],
            'a node created right after a get of its path' => [static function (ZooKeeper $zk, string $path): string {
                self::thrown(ZookeeperNoNodeException::class, static fn () => $zk->get($path));
                return $zk->create($path, '', null, ZooKeeper::EPHEMERAL);
            }],
        ];
    }

    public function testPresenceNodeComesBackAsSoonAsItsPathIsFree(): void
    {
        $this->zk->create($this->node, 'ours', null, ZooKeeper::PRESENCE);
        $this->expireWhile($this->rivalTakesTheNode(...));
        self::assertSame('theirs', $this->zk->get($this->node));

        $this->observer->delete($this->node);

        $this->session->awaitEvent(ZooKeeper::EPHEMERAL_RESTORED_EVENT, $this->node);
        self::assertSame('ours', $this->observer->get($this->node));
    }

    public function testSequentialPresenceNodeComesBackUnderANewNumber(): void
    {
        $old = $this->zk->create("$this->root/member-", 'ours', null, ZooKeeper::PRESENCE | ZooKeeper::SEQUENCE);

        $this->expireWhile();

        [$new] = $this->eventually(fn () => $this->session->paths(ZooKeeper::EPHEMERAL_RESTORED_EVENT), 'the event');
        self::assertNotSame($old, $new);
        self::assertMatchesRegularExpression('~/member-\d{10}$~', $new);
        self::assertSame([basename($new)], $this->observer->getChildren($this->root));
        self::assertSame('ours', $this->observer->get($new));
    }

    public function testDeletedNodesStayDeleted(): void
    {
        foreach (['kept', 'deleted', 'tried'] as $name) {
            $this->zk->create("$this->root/$name", '', null, ZooKeeper::EPHEMERAL);
        }
        $this->zk->delete("$this->root/deleted");
        $this->link->dropRequest(Opcode::DELETE);
        self::thrown(ZookeeperConnectionException::class, fn () => $this->zk->delete("$this->root/tried"));

        $this->expireWhile();

        self::assertSame(['kept'], $this->zk->getChildren($this->root));
    }

    /** @dataProvider creators */
    public function testProgramThatCreatesItsNodeAgainTakesTheRestoredOneOverOnce(bool $newObject): void
    {
        $this->zk->create($this->node, 'before', null, ZooKeeper::EPHEMERAL);
        $this->expireWhile();
        $this->session->awaitEvent(ZooKeeper::EPHEMERAL_RESTORED_EVENT, $this->node);
        $zk = $newObject ? $this->connect($this->link->address, options: ['persistent' => 1]) : $this->zk;
        $create = fn () => $zk->create($this->node, 'after', null, ZooKeeper::EPHEMERAL);

        self::assertSame($this->node, $create());

        self::assertSame('after', $this->observer->get($this->node));
        self::thrown(ZookeeperNodeExistsException::class, $create);
        $zk->close();
        self::assertFalse($this->observer->exists($this->node));
    }

    public static function creators(): array
    {
        return ['the same object' => [false], 'a new object' => [true]];
    }

    public function testNodeOfTheOldSessionIsNotTakenForOurOwn(): void
    {
        $zk = $this->connect($this->link->address, $log = new EventLog(), 1200);
        $zk->create($this->node, 'ours', null, ZooKeeper::EPHEMERAL);
        [$old, $password] = $zk->getClientId();
        $this->zk->close();
        $this->link->refuse();
        // As a new leader would, this gives the session more time than its client thinks it has.
        new Wire($this->server->address, $old, $password);
        $log->awaitState(ZooKeeper::EXPIRED_SESSION_STATE);

        $this->link->heal();

        $this->eventually(
            fn () => in_array([$this->node], array_diff_key($this->server->watches(), [$old => 0])),
            'the new session to watch the old node',
        );
        self::assertSame($old, $this->owner());
        self::assertSame([ZooKeeper::SESSION_EVENT], array_unique($log->types()));
        $this->server->expire($old, $password);
        $log->awaitEvent(ZooKeeper::EPHEMERAL_RESTORED_EVENT, $this->node);
        self::assertNotContains($this->owner(), [0, $old]);
    }

    public function testEachFateIsLogged(): void
    {
        $daemon = $this->php(<<<'PHP'
            $zk = new ZooKeeper($host);
            $zk->create("$root/plain", '', null, ZooKeeper::EPHEMERAL);
            $zk->create("$root/queue-", '', null, ZooKeeper::EPHEMERAL | ZooKeeper::SEQUENCE);
            say('ready');
            hear();
            $zk->exists($root);
            PHP, ['host' => $this->link->address]);
        $daemon->receive();

        $this->expireWhile();

        $daemon->finish();
        self::assertMatchesRegularExpression("~^(?=.*restored).*$this->root/plain~mi", $daemon->stderr());
        self::assertMatchesRegularExpression("~^(?=.*lost).*$this->root/queue-~mi", $daemon->stderr());
    }

    /** Expires the session while its client is cut off, so that others can act before it recovers. */
    private function expireWhile(?Closure $meanwhile = null): void
    {
        $this->link->refuse();
        $this->link->expireSessions();
        $meanwhile && $meanwhile();
        $this->eventually(fn () => !$this->zk->isConnected(), 'the client to notice the cut');
        $this->link->heal();
    }

    private function rivalTakesTheNode(): void
    {
        $this->observer->create($this->node, 'theirs', flags: Observer::EPHEMERAL);
    }

    private function owner(): int
    {
        return $this->observer->exists($this->node)['ephemeralOwner'] ?? 0;
    }
}
