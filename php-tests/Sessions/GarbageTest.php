<?php

declare(strict_types=1);

namespace ZkRs\Tests\Sessions;

use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\Process;
use ZkRs\Tests\Harness\Reaper;
use ZkRs\Tests\Harness\Server;
use ZooKeeper;

/** Old sessions go, in the background or by session_gc(), and no others do. */
final class GarbageTest extends SessionTestCase
{
    private const BRIEF = ['session.gc_maxlifetime' => 1];
    private const SAVE = 'session_start(); $_SESSION["n"] = 1; session_write_close();';

    /**
     * @testWith [1]
     *           [0]
     */
    public function testPoolDeletesOldSessionsWithNoFurtherRequest(int $locks): void
    {
        $pool = $this->fpm(3, ini: self::BRIEF + ['zookeeper.session_lock' => $locks] + $this->settings());

        $ids = $pool->requestMany(self::SAVE . 'say(session_id());', 12);
        self::assertSame('n|i:1;', $this->stored(end($ids)->json()));
        $pool->request('session_start(["read_and_close" => true]);');
        $pool->request('session_start(); session_regenerate_id(true); session_destroy();');

        $this->eventuallySame([], $this->names(...));
    }

    public function testBackgroundTakesOnlyWhatHasOutlivedItsOwnWritersLifetime(): void
    {
        $this->store('n|i:1;', 'unrecorded');
        $this->save('longer', 3600);
        $this->save('lengthened', 1);
        $this->save('lengthened', 3600);
        $this->save('overwritten', 1);
        $this->store('n|i:2;', 'overwritten');
        $this->save('locked', 1);
        $this->lockAsPecl('locked');
        $this->save('shortened', 3600);
        $this->save('shortened', 1);

        $this->worker();

        $this->eventually(fn (): bool => $this->stored('shortened') === false, 'the youngest to go');
        self::assertSame(['lengthened', 'locked', 'longer', 'overwritten', 'unrecorded'], $this->ids());
    }

    public function testSessionGcSparesAnotherApplicationsLongerSessions(): void
    {
        $this->save('longer', 3600);
        $this->store('n|i:1;', 'unrecorded');
        $this->outlive('unrecorded');

        $deleted = self::quietly($this->request(ini: self::BRIEF), 'session_start(); return session_gc();');

        self::assertSame([1, ['longer']], [$deleted, $this->ids()]);
    }

    /** @dataProvider returns */
    public function testSessionThatIsUsedBetweenTheVerdictAndTheDeleteStays(bool $recorded, callable $use): void
    {
        foreach (['returning', 'gone'] as $id) {
            $recorded ? $this->save($id, 1) : $this->store('n|i:1;', $id);
        }
        $this->outlive('gone');
        $proxy = $this->proxy();
        // The path and the flag that follows it: the read of the data, and not that of the lock node.
        $proxy->holdReplies(Opcode::MULTI_READ, "/returning\0");
        $request = $this->request(ini: self::BRIEF, savePath: $proxy->address . $this->root);
        $request->send('session_start(); return session_gc();');
        $this->eventuallySame(1, $proxy->faults(...));

        $use($this);
        $proxy->releaseReplies();

        self::assertSame([1, ''], $request->receive());
        self::assertSame(['returning'], $this->ids());
    }

    public static function returns(): array
    {
        $write = static fn (self $test) => $test->store('n|i:2;', 'returning');
        $lock = static fn (self $test) => $test->lockAsPecl('returning');
        return [
            'written by a handler that records nothing' => [true, $write],
            'written with a longer lifetime' => [true, static fn (self $test) => $test->save('returning', 3600)],
            'locked' => [true, $lock],
            'locked for the first time' => [false, $lock],
            'deleted and made again, as PECL does with an old one' => [true, static function (self $test): void {
                $test->observer->delete($test->node('returning'));
                $test->observer->create($test->node('returning'), 'n|i:2;');
            }],
        ];
    }

    public function testSessionThatAnotherSweepTookAndItsVisitorMadeAgainStays(): void
    {
        $this->save('returning', 1);
        $this->outlive('returning');
        $proxy = $this->proxy();
        $proxy->holdReplies(Opcode::MULTI_READ, "/returning\0");
        $slow = $this->request('slow', self::BRIEF, $proxy->address . $this->root);
        $slow->send('session_start(); return session_gc();');
        $this->eventuallySame(1, $proxy->faults(...));

        self::assertSame(1, self::quietly($this->request(ini: self::BRIEF), 'session_start(); return session_gc();'));
        $this->save('returning', 3600);
        $proxy->releaseReplies();

        self::assertSame([[0, ''], 'n|i:1;'], [$slow->receive(), $this->stored('returning')]);
    }

    public function testSessionGcNeedsNoPermissionToWriteTheParent(): void
    {
        $this->save('old', 1);
        $this->outlive('old');
        $acl = [['perms' => ZooKeeper::PERM_ALL & ~ZooKeeper::PERM_WRITE, 'scheme' => 'world', 'id' => 'anyone']];
        $this->connect()->setAcl("$this->root/php-sessid", -1, $acl);

        self::assertSame(1, self::quietly($this->request(ini: self::BRIEF), 'session_start(); return session_gc();'));
    }

    public function testSweepThatAnotherHasOvertakenDoesNotTryEachSession(): void
    {
        $this->seed(300);
        $this->outlive('seeded300');
        $proxy = $this->proxy();
        $proxy->holdReplies(Opcode::MULTI_READ, '/seeded');
        $slow = $this->request('slow', self::BRIEF, $proxy->address . $this->root);
        $slow->send('session_start(); return session_gc();');
        $this->eventuallySame(1, $proxy->faults(...));

        self::assertSame(300, self::quietly($this->request(ini: self::BRIEF), 'session_start(); return session_gc();'));
        $proxy->resetCounts();
        $proxy->releaseReplies();

        self::assertSame([0, ''], $slow->receive());
        self::assertSame(1, $proxy->requests(Opcode::MULTI));
    }

    public function testOneWorkerAtATimeListsAndTakesBoundedSteps(): void
    {
        $this->seed(1500, 'lifetime=1');
        $this->outlive('seeded1500');
        $proxy = $this->proxy();
        $proxy->holdReplies(Opcode::GET_CHILDREN);
        $ini = self::BRIEF + ['zookeeper.session_lock' => 0];
        $workers = array_map(fn () => $this->request(ini: $ini, savePath: $proxy->address . $this->root), range(1, 5));
        array_map(static fn (PhpProcess $one) => self::quietly($one, 'session_start(); session_abort();'), $workers);
        $this->eventuallySame(1, $proxy->faults(...));

        $looks = $proxy->requests(Opcode::GET_DATA) + 8;
        $this->eventually(static fn (): bool => $proxy->requests(Opcode::GET_DATA) >= $looks, 'the others to look');
        self::assertSame(1, $proxy->requests(Opcode::ANY_GET_CHILDREN));
        $proxy->releaseReplies();

        $this->eventuallySame([], $this->names(...));
        self::assertSame([1, 6], [$proxy->requests(Opcode::ANY_GET_CHILDREN), $proxy->requests(Opcode::MULTI)]);
    }

    public function testAnotherWorkerTakesOverFromOneThatDiedInItsSweep(): void
    {
        $this->save('old', 1);
        $proxy = $this->proxy();
        $proxy->holdReplies(Opcode::GET_CHILDREN);
        $first = $this->worker($proxy->address . $this->root);
        $this->eventuallySame(1, $proxy->faults(...));
        $first->stop();

        $this->worker();

        $this->eventuallySame([], $this->names(...));
    }

    public function testWorkerWithAWrongClockLeavesARunningSweepAlone(): void
    {
        $library = Reaper::scratchFolder('clock') . '/fast_clock.so';
        $compile = ['cc', '-shared', '-fPIC', '-o', $library, __DIR__ . '/fixtures/fast_clock.c', '-ldl'];
        $this->own(new Process($compile))->finish();
        $this->save('kept', 3600);
        $step = fn () => $this->observer->set("$this->root/php-sessid", 'collecting');
        $step();
        $proxy = $this->proxy();
        $ini = self::BRIEF + $this->settings($proxy->address . $this->root);
        $this->php('session_start(); session_abort(); hear();', ini: $ini, env: ['LD_PRELOAD' => $library]);

        $this->eventually(static function () use ($step, $proxy): bool {
            $step();
            usleep(50_000);
            return $proxy->requests(Opcode::SET_DATA) >= 2;
        }, 'two attempts to take over');

        self::assertSame(0, $proxy->requests(Opcode::GET_CHILDREN));
    }

    public function testSessionGcWorksInBatchesAndAcrossABrokenConnection(): void
    {
        $this->seed(5000);
        $this->outlive('seeded5000');
        $proxy = $this->proxy();
        $proxy->dropRequest(Opcode::MULTI);
        $request = $this->request(ini: self::BRIEF, savePath: $proxy->address . $this->root);

        self::assertSame(5000, self::quietly($request, 'session_start(); return session_gc();'));

        self::assertSame([[], 1], [$this->ids(), $proxy->faults()]);
        self::assertLessThan(150, $proxy->requests());
    }

    /**
     * @testWith [1, 4, 5]
     *           [0, 2, 3]
     */
    public function testRecordingTheLifetimeCostsNoRoundTrip(int $locks, int $roundTrips, int $requests): void
    {
        $proxy = $this->proxy();
        $ini = ['zookeeper.session_lock' => $locks];
        $request = $this->request(ini: $ini, savePath: $proxy->address . $this->root);
        self::quietly($request, self::SAVE);
        $this->eventually(static fn (): bool => $proxy->requests(Opcode::GET_DATA) === 2, 'the first look for garbage');
        $proxy->resetCounts();

        self::quietly($request, 'session_start(); $_SESSION["n"]++; session_write_close();');

        self::assertSame([$roundTrips, $requests], [$proxy->roundTrips(), $proxy->requests()]);
        self::assertSame(['n|i:2;', 'lifetime=1440'], [$this->stored(), $this->stored(self::ID . '-lock')]);
        self::assertSame([], $this->observer->getChildren($this->node()), 'so that any handler can delete it');
    }

    public function testRecordOutlastsTheServersReapingOfEmptyContainers(): void
    {
        $this->useOwnServer(new Server(jvm: ['-Dznode.container.checkIntervalMs=100']));
        $this->save(self::ID, 3600);
        $this->php('(new ZooKeeper\Lock(new ZooKeeper($host), "$root/container"))->acquire();')->finish();

        $this->eventuallySame(false, fn () => $this->observer->exists("$this->root/container"));

        self::assertSame('lifetime=3600', $this->stored(self::ID . '-lock'));
    }

    public function testSessionIsSavedThoughItsLockNodeMayNotBeWritten(): void
    {
        $this->store('n|i:0;');
        $allButWrite = [['perms' => 29, 'scheme' => 'world', 'id' => 'anyone']];
        $this->observer->create($this->node(self::ID . '-lock'), '', $allButWrite);

        self::quietly($this->request(), self::SAVE);

        self::assertSame('n|i:1;', $this->stored());
    }

    public function testCollectionLeavesTheWorkersCacheAlone(): void
    {
        $proxy = $this->proxy();
        $pool = $this->fpm(1, ['host' => $proxy->address], ini: $this->settings($proxy->address . $this->root));
        $this->observer->create("$this->root/flag", 'on');
        $page = self::SAVE . 'say((new ZooKeeper\Cache(new ZooKeeper($host), "$root/flag"))->get("$root/flag"));';
        $pool->request($page);
        $proxy->resetCounts();

        self::assertSame('on', $pool->request($page)->json());

        self::assertSame(0, $proxy->requests([Opcode::ADD_WATCH, Opcode::MULTI_READ]));
    }

    private function save(string $id, int $lifetime): void
    {
        $request = $this->request($id, ['session.gc_maxlifetime' => $lifetime]);
        self::quietly($request, self::SAVE);
        $request->finish();
    }

    /** A process that has served a request, and stays. */
    private function worker(?string $savePath = null): PhpProcess
    {
        $worker = $this->request(ini: self::BRIEF, savePath: $savePath);
        self::quietly($worker, 'session_start(); session_abort();');
        return $worker;
    }

    private function seed(int $count, ?string $record = null): void
    {
        $this->observer->ensurePath("$this->root/php-sessid");
        $this->php(<<<'PHP'
            $zk = new ZooKeeper($host);
            foreach (array_chunk(range(1, $count), 500) as $numbers) {
                $transaction = $zk->transaction();
                foreach ($numbers as $n) {
                    $transaction->create("$root/php-sessid/seeded$n", 'n|i:1;');
                    $record === null || $transaction->create("$root/php-sessid/seeded$n-lock", $record);
                }
                $transaction->commit();
            }
            PHP, compact('count', 'record'))->finish();
    }

    private function outlive(string $id): void
    {
        $written = $this->observer->exists($this->node($id))['mtime'];
        $this->eventually(static fn (): bool => microtime(true) * 1000 > $written + 1100, 'the lifetime to pass');
    }

    /** @return list<string> */
    private function names(): array
    {
        return $this->observer->getChildren("$this->root/php-sessid");
    }

    /** @return list<string> */
    private function ids(): array
    {
        return array_values(preg_grep('/-lock$/', $this->names(), PREG_GREP_INVERT));
    }
}
