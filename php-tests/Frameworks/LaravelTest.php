<?php

declare(strict_types=1);

namespace ZkRs\Tests\Frameworks;

use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\Reaper;
use ZkRs\Tests\Harness\TestCase;

/** Processes of one Laravel application, whose default cache has the zookeeper driver. */
final class LaravelTest extends TestCase
{
    private string $folder;

    protected function setUp(): void
    {
        parent::setUp();
        $this->folder = Reaper::scratchFolder('laravel');
    }

    public function testCacheLockExcludesOtherProcessesAndOtherObjects(): void
    {
        [$one, $two] = [$this->app(), $this->app()];
        self::assertTrue($one->ask('($lock = Cache::lock("job", 10))->get()'));
        self::assertFalse($one->ask('Cache::lock("job", 10)->get()'));
        self::assertFalse($two->ask('Cache::lock("job", 10)->get()'));
        $node = "$this->root/job/" . implode($this->queue());
        self::assertSame($one->ask('$lock->owner()'), $this->observer->get($node));
        self::assertSame($this->observer->exists($node)['czxid'], $one->ask('$lock->fencingToken()'));

        self::assertTrue($one->ask('$lock->release()'));
        self::assertSame('done', $two->ask('Cache::lock("job")->get(fn () => "done")'));
        self::assertSame([], $this->queue());
    }

    public function testOneOfTwoFibersGetsALockObjectAndAnyFiberReleasesIt(): void
    {
        $app = $this->app();
        $inFiber = '[($fiber = new Fiber($lock->get(...)))->start(), $fiber->getReturn()][1]';
        $app->ask('($lock = Cache::lock("job"))->owner()');

        self::assertSame([true, false, false], [$app->ask($inFiber), $app->ask($inFiber), $app->ask('$lock->get()')]);

        self::assertTrue($app->ask('$lock->release()'));
        self::assertSame([], $this->queue());
    }

    public function testBlockWaitsInTheQueueUntilTheReleaseOrItsTimeout(): void
    {
        [$one, $two] = [$this->app(), $this->app()];
        $one->ask('($lock = Cache::lock("job"))->get()');
        self::assertArrayHasKey(
            'Illuminate\Contracts\Cache\LockTimeoutException',
            $two->ask('Cache::lock("job")->block(0.05)'),
        );
        $two->send('Cache::lock("job")->block(60, fn () => "done")');
        $this->eventually(fn (): bool => count($this->queue()) === 2, 'the waiter to queue');

        $one->ask('$lock->release()');
        self::assertSame('done', $two->receive());
        self::assertSame([], $this->queue());
    }

    public function testLockOutlastsItsExpiryTimeButNotItsProcess(): void
    {
        [$one, $two] = [$this->app(), $this->app()];
        $one->ask('Cache::lock("job", 1)->get()');
        self::assertArrayHasKey(
            'Illuminate\Contracts\Cache\LockTimeoutException',
            $two->ask('Cache::lock("job")->block(1.2)'),
        );
        $one->finish();
        self::assertTrue($two->ask('Cache::lock("job")->get()'));
    }

    public function testOnlyTheHoldingProcessCanReleaseALock(): void
    {
        [$one, $two] = [$this->app(), $this->app()];
        $one->ask('Cache::lock("job", 0, "me")->get()');
        self::assertFalse($one->ask('Cache::restoreLock("job", "other")->release()'));
        self::assertFalse($two->ask('Cache::restoreLock("job", "me")->release()'));
        self::assertArrayHasKey('LogicException', $two->ask('Cache::lock("job")->forceRelease()'));
        self::assertCount(1, $this->queue());

        self::assertTrue($one->ask('Cache::restoreLock("job", "me")->release()'));
        self::assertSame([true, null], $one->ask('[Cache::lock("job")->get(), Cache::lock("job")->forceRelease()]'));
        self::assertSame([], $this->queue());
    }

    public function testLostLockSaysSoAndItsReleaseLeavesTheNewHolderAlone(): void
    {
        $proxy = $this->proxy();
        [$one, $two] = [$this->app($proxy->address), $this->app()];
        self::assertTrue($one->ask('($lock = Cache::lock("job"))->get() && $lock->isHeld()'));
        $proxy->expireSessions();
        self::assertTrue($two->ask('Cache::lock("job")->block(20)'));

        $this->eventuallySame(false, static fn (): bool => $one->ask('$lock->isHeld()'));
        self::assertFalse($one->ask('$lock->release()'));
        self::assertCount(1, $this->queue());
    }

    public function testValuesGoToTheOtherStoreWithoutAConnection(): void
    {
        $app = $this->app();
        self::assertSame(
            [true, false, 'v', []],
            $app->ask('[Cache::add("k", "v", 9), Cache::add("k", "w", 9), Cache::store("file")->get("k"),
                ZooKeeper::stats()]'),
        );
    }

    public function testMissingSettingIsNamed(): void
    {
        $thrown = $this->app()->ask('Cache::store("unfinished")');
        self::assertStringContainsString('needs "servers"', $thrown['InvalidArgumentException']);
    }

    public function testScheduledTaskDoesNotOverlapAndItsLockGoesWithItsProcess(): void
    {
        [$one, $two] = [$this->app(), $this->app()];
        $task = '($task = $schedule->call(%s)->name("report")->withoutOverlapping())';
        $one->ask(sprintf($task, 'function () { say("running"); hear(); exit; }') . '->run($app)');
        self::assertCount(1, $this->queue($this->observer->getChildren($this->root)[0]));
        self::assertFalse($two->ask(sprintf($task, 'fn () => "ran"') . '->filtersPass($app)'));
        self::assertNull($two->ask('$task->run($app)'));

        $one->finish();
        self::assertTrue($two->ask('$task->filtersPass($app)'));
        self::assertSame(['ran', 'ran'], $two->ask('[$task->run($app), $task->run($app)]'));
    }

    public function testBackgroundTaskKeepsItsMutexAfterTheSchedulerHasEnded(): void
    {
        [$one, $two] = [$this->app(), $this->app()];
        $task = '($task = $schedule->exec("true")->runInBackground()->withoutOverlapping())';
        self::assertTrue($one->ask($task . '->mutex->create($task)'));
        $one->finish();

        self::assertFalse($two->ask($task . '->filtersPass($app)'));
        $two->ask('$task->callAfterCallbacksWithExitCode($app, 0)');
        self::assertTrue($two->ask('$task->filtersPass($app)'));
    }

    public function testJobMiddlewarePutsBackAJobThatWouldOverlap(): void
    {
        [$one, $two] = [$this->app(), $this->app()];
        $handle = '(new Illuminate\Queue\Middleware\WithoutOverlapping("order-1"))->handle(
            $job = new Illuminate\Queue\Jobs\SyncJob($app, "{}", "sync", "sync"), %s) ?? $job->isReleased()';
        self::assertSame('running', $one->ask(sprintf($handle, 'function () { say("running"); hear(); }')));
        self::assertCount(1, $this->queue($this->observer->getChildren($this->root)[0]));
        self::assertTrue($two->ask(sprintf($handle, 'fn () => null')));

        self::assertFalse($one->ask());
        self::assertFalse($two->ask(sprintf($handle, 'fn () => null')));
    }

    public function testUniqueJobStaysUniqueAfterItsDispatcherHasEnded(): void
    {
        [$one, $two] = [$this->app(), $this->app()];
        $dispatch = '$app->make(Illuminate\Bus\UniqueLock::class)->acquire((object) ["uniqueId" => 7])';
        self::assertTrue($one->ask($dispatch));
        $one->finish();
        self::assertFalse($two->ask($dispatch));
    }

    private function app(?string $host = null): PhpProcess
    {
        $vars = ['folder' => $this->folder, 'host' => $host ?? $this->server->address];
        return $this->php(__DIR__ . '/laravel-app.php', $vars);
    }

    /** @return list<string> */
    private function queue(string $child = 'job'): array
    {
        return $this->observer->getChildren("$this->root/$child");
    }
}
