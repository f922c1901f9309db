<?php

declare(strict_types=1);

namespace ZkRs\Tests\Pecl;

use Symfony\Component\Lock\LockFactory;
use Symfony\Component\Lock\LockInterface;
use Symfony\Component\Lock\Store\ZookeeperStore;
use ZkRs\Tests\Core\EventLog;
use ZkRs\Tests\Harness\Reaper;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;

/** Symfony's ZookeeperStore, which was written for PECL's extension, runs unchanged. */
final class SymfonyStoreTest extends TestCase
{
    private const AUTOLOAD = 'Symfony/Component/Lock/autoload.php';
    /** The store keeps its locks at the top of the tree, so the test's root makes a name that is ours alone. */
    private const MAKE_LOCK = 'require "' . self::AUTOLOAD . '";' . <<<'PHP'
        $store = Symfony\Component\Lock\Store\StoreFactory::createStore("zookeeper://$host");
        $lock = (new Symfony\Component\Lock\LockFactory($store))->createLock(substr($root, 1) . '-job');
        PHP;

    public function testProcessesExcludeEachOther(): void
    {
        $contender = self::MAKE_LOCK . 'while ($verb = hear()) { say($lock->$verb()); }';
        [$first, $second] = [$this->php($contender), $this->php($contender)];

        self::assertTrue($first->ask('acquire'));
        self::assertFalse($second->ask('acquire'));
        $first->ask('release');
        self::assertTrue($second->ask('acquire'));
        self::assertSame([false, true], [$first->ask('isAcquired'), $second->ask('isAcquired')]);
        $second->finish();
        self::assertFalse($this->observer->exists("$this->root-job"));
    }

    public function testFpmRequestsTakeTurnsOnOneSessionPerWorker(): void
    {
        $proxy = $this->proxy();
        $counter = Reaper::scratchFolder('symfony') . '/counter';
        file_put_contents($counter, '0');
        $pool = $this->fpm(4, ['host' => $proxy->address, 'counter' => $counter]);

        $responses = $pool->requestMany(self::MAKE_LOCK . <<<'PHP'
            $lock->acquire(true);
            $seen = (int) file_get_contents($counter);
            usleep(2000);
            file_put_contents($counter, $seen + 1);
            say($seen);
            PHP, 40);

        self::assertEqualsCanonicalizing(range(0, 39), array_map(static fn ($one) => $one->json(), $responses));
        self::assertLessThanOrEqual(4, count($proxy->sessions()));
    }

    public function testFatalErrorFreesTheLockThoughTheWorkerKeepsItsSession(): void
    {
        $pool = $this->fpm();

        $crashed = $pool->request(self::MAKE_LOCK . <<<'PHP'
            say($lock->acquire());
            ini_set('memory_limit', '8M');
            str_repeat('x', 1 << 30);
            PHP);

        self::assertTrue($crashed->json());
        self::assertStringContainsString('Allowed memory size', $crashed->stderr);
        self::assertTrue($pool->request(self::MAKE_LOCK . 'say($lock->acquire());')->json());
    }

    public function testRivalKeepsTheLockThatItTookAfterAnExpiry(): void
    {
        [$lock, $rival] = $this->loseLockToRival();

        self::assertFalse($lock->isAcquired());
        self::assertFalse($lock->acquire());
        $lock->release();

        self::assertTrue($rival->isAcquired());
    }

    public function testLockThatARivalHeldMeanwhileIsNotBroughtBack(): void
    {
        [$lock, $rival] = $this->loseLockToRival(rivalReleases: true);

        self::assertFalse($lock->isAcquired());
        self::assertFalse($this->observer->exists("$this->root/job"));

        self::assertTrue($lock->acquire());
        self::assertFalse($rival->acquire());
        $lock->release();
        self::assertFalse($this->observer->exists("$this->root/job"));
    }

    public function testExitOfAForkedChildLeavesTheParentItsLock(): void
    {
        $parent = $this->php(self::MAKE_LOCK . <<<'PHP'
            $lock->acquire();
            if (pcntl_fork() === 0) {
                exit(0);
            }
            pcntl_wait($status);
            say([$status, $lock->isAcquired()]);
            hear();
            PHP);

        self::assertSame([0, true], $parent->receive());
        self::assertNotFalse($this->observer->exists("$this->root-job"));
    }

    /** @return array{LockInterface, LockInterface} The former holder's lock, and the rival's. */
    private function loseLockToRival(bool $rivalReleases = false): array
    {
        $proxy = $this->proxy();
        $lock = self::lockOn($this->connect($proxy->address . $this->root, $log = new EventLog()));
        $rival = self::lockOn($this->connect($this->server->address . $this->root));
        self::assertTrue($lock->acquire());

        $proxy->refuse();
        $proxy->expireSessions();
        self::assertTrue($rival->acquire());
        if ($rivalReleases) {
            $rival->release();
        }
        $proxy->heal();
        $log->awaitEvent(ZooKeeper::EPHEMERAL_LOST_EVENT, '/job');
        return [$lock, $rival];
    }

    private static function lockOn(ZooKeeper $zk): LockInterface
    {
        require_once self::AUTOLOAD;
        return (new LockFactory(new ZookeeperStore($zk)))->createLock('job', autoRelease: false);
    }
}
