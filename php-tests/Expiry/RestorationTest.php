<?php

declare(strict_types=1);

namespace ZkRs\Tests\Expiry;

use ZkRs\Tests\Core\EventLog;
use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\Wire;
use ZooKeeper;
use ZookeeperConnectionException;

/** After an expiry the same object works on, and what can safely come back does. */
final class RestorationTest extends ExpiryTestCase
{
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
        self::assertSame(ZooKeeper::CONNECTING_STATE, $zk->getState(), 'the node may yet be lost');
        self::assertSame([ZooKeeper::EXPIRED_SESSION_STATE], array_slice($log->states(), -1));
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
            while ($zk->getState() !== ZooKeeper::EXPIRED_SESSION_STATE) {
                usleep(1000);
            }
            $zk->getSessionId();
            PHP, ['host' => $this->link->address]);
        $daemon->receive();

        $this->expireWhile();

        $daemon->finish();
        self::assertMatchesRegularExpression("~^(?=.*restored).*$this->root/plain~mi", $daemon->stderr());
        self::assertMatchesRegularExpression("~^(?=.*lost).*$this->root/queue-~mi", $daemon->stderr());
    }

    /** @dataProvider members */
    public function testMemberThatSomebodyDeletesComesBack(string $path, callable $join, callable $leave): void
    {
        $join($this->zk, $this->root);
        $data = $this->observer->get($this->root . $path);
        $other = $this->sharing();

        $deletions = [
            fn () => $this->observer->delete($this->root . $path),
            fn () => $other->delete($this->root . $path),
            fn () => $other->deleteRecursive("$this->root/all"),
        ];
        foreach ($deletions as $delete) {
            $before = $this->observer->exists($this->root . $path)['czxid'];
            $delete();
            $this->eventually(fn () => ($this->observer->exists($this->root . $path)['czxid'] ?? 0) > $before, 'it');
            self::assertSame($data, $this->observer->get($this->root . $path));
        }

        $leave($this->zk, $this->root);
        $this->zk->sync($this->root);
        self::assertSame([], $this->ephemerals());
    }

    public static function members(): array
    {
        $group = static fn ($zk, $root) => new ZooKeeper\Group($zk, "$root/all");
        $services = static fn ($zk, $root) => new ZooKeeper\ServiceRegistry($zk, "$root/all");
        return [
            'of a group' => [
                '/all/me',
                static fn (...$on) => $group(...$on)->join('me', 'data'),
                static fn (...$on) => $group(...$on)->leave('me'),
            ],
            'of a service' => [
                '/all/search/me',
                static fn (...$on) => $services(...$on)->register('search', 'host', 80, id: 'me'),
                static fn (...$on) => $services(...$on)->unregister('search'),
            ],
        ];
    }

    /** @dataProvider ownFlags */
    public function testProgramsOwnNodeThatSomebodyDeletesStaysDeleted(int $flags): void
    {
        $this->createNode(flags: $flags);
        $this->observer->delete($this->node);
        $this->eventually(fn () => max(array_column(ZooKeeper::stats(), 'ephemerals')) === 0, 'it to be noticed');

        $this->recoverAfter();

        self::assertSame([], $this->zk->getChildren($this->root));
    }

    public static function ownFlags(): array
    {
        return ['plain' => [ZooKeeper::EPHEMERAL], 'presence' => [ZooKeeper::PRESENCE]];
    }
}
