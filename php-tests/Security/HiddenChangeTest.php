<?php

declare(strict_types=1);

namespace ZkRs\Tests\Security;

use ArrayObject;
use ZkRs\Tests\Core\EventLog;
use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;
use ZooKeeper\Cache;
use ZooKeeper\Group;
use ZooKeeper\Lock;
use ZooKeeper\Watch;
use ZookeeperAuthenticationException;

/** A server tells nothing of a node that the session may not read, nor of a change of ACL. Watchers catch up. */
final class HiddenChangeTest extends TestCase
{
    private const OPEN = [['perms' => ZooKeeper::PERM_ALL, 'scheme' => 'world', 'id' => 'anyone']];
    private const HIDDEN = [['perms' => ZooKeeper::PERM_ALL & ~ZooKeeper::PERM_READ] + self::OPEN[0]];
    /** Audits come every two session timeouts, if that is less than 20 s. */
    private const TIMEOUT_MS = 2000;

    private const COUNT_DESCENDANTS = 104;

    private ZooKeeper $admin;

    protected function setUp(): void
    {
        parent::setUp();
        $this->admin = $this->connect($this->server->address . $this->root);
    }

    /** @dataProvider withAndWithoutACache */
    public function testWatchesHearOfEachChangeOnceAndAreArmedAgain(bool $besideCache): void
    {
        $zk = $this->watcher();
        $besideCache && (new Cache($zk, '/'))->has('/');
        $log = new EventLog();
        array_map($this->admin->ensurePath(...), ['/deleted', '/changed', '/parent', '/same']);
        array_map(static fn (string $path) => $zk->exists($path, $log), ['/created', '/deleted', '/changed', '/same']);
        $zk->getChildren('/parent', $log);

        $this->createHiddenAndOpen('/created');
        $this->hideAndDelete('/deleted');
        $this->whileHidden('/changed', fn () => $this->admin->set('/changed', 'new'));
        $this->whileHidden('/parent', fn () => $this->admin->create('/parent/child', ''));

        $log->await(4);
        self::assertEquals([
            '/created' => ZooKeeper::CREATED_EVENT,
            '/deleted' => ZooKeeper::DELETED_EVENT,
            '/changed' => ZooKeeper::CHANGED_EVENT,
            '/parent' => ZooKeeper::CHILD_EVENT,
        ], array_column($log->events, 0, 2));
        $this->admin->create('/parent/second', '');
        $this->admin->delete('/created');
        $log->awaitEvent(ZooKeeper::DELETED_EVENT, '/created');
        $zk->exists('/parent');
        self::assertCount(6, $log->events);
    }

    public static function withAndWithoutACache(): array
    {
        return ['alone' => [false], 'in a cached tree' => [true]];
    }

    public function testNodeThatStaysHiddenForLongIsReportedWhenItCanBeRead(): void
    {
        $zk = $this->connect(timeoutMs: self::TIMEOUT_MS);
        new Watch($zk, "$this->root/slow", $log = new EventLog());
        $zk->exists("$this->root/quick", $log);

        $this->admin->create('/slow', 'data', self::HIDDEN);
        $this->createHiddenAndOpen('/quick');
        $log->awaitEvent(ZooKeeper::CREATED_EVENT, "$this->root/quick");
        EventLog::settle($zk, $this->observer, $this->root);
        self::assertSame(["$this->root/quick"], array_column($log->events, 2));
        $this->admin->setAcl('/slow', -1, self::OPEN);

        $log->awaitEvent(ZooKeeper::CREATED_EVENT, "$this->root/slow");
    }

    public function testRecursiveWatchAndCacheCatchUp(): void
    {
        array_map($this->admin->ensurePath(...), ['/deleted/below', '/changed', '/leaf', '/closed', '/reborn']);
        $this->admin->create('/large', str_repeat('x', 100_000));
        $this->admin->create('/opened', 'secret', self::HIDDEN);
        $zk = $this->watcher();
        new Watch($zk, '/', $log = new EventLog(), recursive: true);
        $cache = new Cache($zk, '/');
        self::assertTrue($cache->has('/deleted/below'));

        $this->createHiddenAndOpen('/leaf/created');
        array_map($this->hideAndDelete(...), ['/deleted/below', '/deleted', '/reborn']);
        $this->admin->create('/reborn', 'again');
        $this->whileHidden('/changed', fn () => $this->admin->set('/changed', 'new'));
        $this->whileHidden('/large', fn () => $this->admin->set('/large', 'small'));
        $this->admin->setAcl('/opened', -1, self::OPEN);
        $this->admin->setAcl('/closed', -1, self::HIDDEN);

        $expected = ['/leaf/created' => 'data', '/deleted/below' => null, '/changed' => 'new', '/large' => 'small'];
        $paths = array_keys($expected);
        $this->eventuallySame($expected, static fn () => array_combine($paths, array_map($cache->get(...), $paths)));
        $this->eventuallySame(
            ['changed', 'closed', 'large', 'leaf', 'opened', 'reborn'],
            static fn () => $cache->children('/'),
        );
        $this->eventually(static function () use ($cache): bool {
            try {
                return $cache->get('/closed') === 'never';
            } catch (ZookeeperAuthenticationException) {
                return true;
            }
        }, 'the cache to withhold a node that has been closed');
        $log->await(8);
        $heard = static fn (int $type): array => $log->paths($type);
        self::assertEqualsCanonicalizing(['/leaf/created', '/opened', '/reborn'], $heard(ZooKeeper::CREATED_EVENT));
        self::assertEqualsCanonicalizing(['/deleted/below', '/deleted', '/reborn'], $heard(ZooKeeper::DELETED_EVENT));
        self::assertEqualsCanonicalizing(['/changed', '/large'], $heard(ZooKeeper::CHANGED_EVENT));
    }

    public function testGroupCatchesUp(): void
    {
        array_map($this->admin->ensurePath(...), ['/group/gone', '/group/stays']);
        $last = new ArrayObject();
        (new Group($this->watcher(), '/group'))->onChange($last->exchangeArray(...));

        $this->createHiddenAndOpen('/group/new');
        $this->hideAndDelete('/group/gone');

        $this->eventuallySame(['new' => 'data', 'stays' => ''], $last->getArrayCopy(...));
    }

    public function testWaiterGetsALockWhoseHolderWasHiddenWhenItLeft(): void
    {
        ($holder = new Lock($this->admin, '/lock'))->acquire();
        [$name] = $this->admin->getChildren('/lock');
        $waiter = $this->php(<<<'PHP'
            $zk = new ZooKeeper($host, null, $timeoutMs);
            say($zk->getSessionId());
            (new ZooKeeper\Lock($zk, "$root/lock"))->run(fn () => say('acquired'));
            PHP, ['timeoutMs' => 2 * self::TIMEOUT_MS]);
        $session = $waiter->receive();
        $this->eventually(
            fn (): bool => in_array("$this->root/lock/$name", $this->server->watches()[$session] ?? [], true),
            'the waiter to watch the holder',
        );

        $this->admin->setAcl("/lock/$name", -1, self::HIDDEN);
        $holder->release();

        self::assertSame('acquired', $waiter->receive());
    }

    public function testIdleWorkerCatchesUpWithDefaultSettings(): void
    {
        $this->admin->ensurePath('/deleted');
        $pool = $this->fpm();
        $page = 'say((new ZooKeeper\Cache(new ZooKeeper($host), $root))->children($root));';
        self::assertSame(['deleted'], $pool->request($page)->json());

        $this->createHiddenAndOpen('/created');
        $this->hideAndDelete('/deleted');

        $read = fn () => $this->server->metrics()['zk_sum_' . substr($this->root, 1) . '_read_per_namespace'];
        $before = $read();
        $this->eventually(static fn (): bool => $read() > $before, 'the idle worker to read', 30);
        $this->eventuallySame(['created'], static fn () => $pool->request($page)->json(), 5);
    }

    public function testLargeTreeCostsLittleAndStillCatchesUp(): void
    {
        $this->useOwnServer();
        $this->admin = $this->connect($this->server->address . $this->root, timeoutMs: 30_000);
        foreach (range(1, 100) as $parent) {
            $transaction = $this->admin->transaction()->create("/$parent", '');
            array_map(static fn (int $n) => $transaction->create("/$parent/$n", ''), range(1, 1000));
            $transaction->commit();
        }
        $proxy = $this->proxy();
        $zk = $this->connect($proxy->address . $this->root, timeoutMs: 2 * self::TIMEOUT_MS);
        new Watch($zk, '/', $log = new EventLog(), recursive: true);
        $proxy->resetCounts();

        $this->createHiddenAndOpen('/17/created');
        $this->hideAndDelete('/42/500');
        $log->await(2);
        $this->eventually(static fn (): bool => $proxy->requests(self::COUNT_DESCENDANTS) > 0, 'the audit to end');
        self::assertLessThan(40, $proxy->requests(Opcode::MULTI_READ));

        $this->createHiddenAndOpen('/63/700/under-a-leaf');
        $log->awaitEvent(ZooKeeper::CREATED_EVENT, '/63/700/under-a-leaf');
        self::assertEqualsCanonicalizing(
            ['/17/created', '/42/500', '/63/700/under-a-leaf'],
            array_column($log->events, 2),
        );
    }

    public function testThousandsOfWatchesCostOneRequestAndNoneWhileNothingIsWritten(): void
    {
        $this->useOwnServer();
        $proxy = $this->proxy();
        $zk = $this->connect($proxy->address . $this->root, timeoutMs: self::TIMEOUT_MS);
        (new Cache($zk, '/cached'))->has('/cached');
        array_map(static fn (int $n) => $zk->exists("/$n", 'is_int'), range(1, 2000));
        $proxy->resetCounts();

        // Three pings make one session timeout.
        $this->eventually(static fn (): bool => $proxy->requests(Opcode::PING) > 7, 'an audit');
        self::assertSame(0, $proxy->requests());

        $this->observer->set($this->root, 'elsewhere');
        $this->eventually(static fn (): bool => $proxy->requests(Opcode::MULTI_READ) > 0, 'the next audit');
        self::assertSame([1, 0], [$proxy->requests(Opcode::SET_WATCHES), $proxy->requests(Opcode::EXISTS)]);
    }

    private function watcher(): ZooKeeper
    {
        return $this->connect($this->server->address . $this->root, timeoutMs: self::TIMEOUT_MS);
    }

    private function createHiddenAndOpen(string $path): void
    {
        $this->admin->setAcl($this->admin->create($path, 'data', self::HIDDEN), -1, self::OPEN);
    }

    private function hideAndDelete(string $path): void
    {
        $this->admin->setAcl($path, -1, self::HIDDEN);
        $this->admin->delete($path);
    }

    private function whileHidden(string $path, callable $change): void
    {
        $this->admin->setAcl($path, -1, self::HIDDEN);
        $change();
        $this->admin->setAcl($path, -1, self::OPEN);
    }
}
