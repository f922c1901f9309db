<?php

declare(strict_types=1);

namespace ZkRs\Tests\Threads;

use ZkRs\Tests\Harness\Php;
use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\Process;
use ZkRs\Tests\Harness\Reaper;
use ZkRs\Tests\Harness\TestCase;

/** A script that starts threads. Unlike Apache's, these have pcntl, and end while the process goes on. */
final class ScriptThreadCheck extends TestCase
{
    private static ?string $extension = null;

    public function testSignalEndsOnlyTheWaitOfTheThreadThatGetsIt(): void
    {
        ($holder = new \ZooKeeper\Lock($this->connect(), "$this->root/lock"))->acquire();
        $wait = 'pcntl_async_signals(true);
            pcntl_signal(SIGURG, fn () => null);
            try {
                (new ZooKeeper\Lock($zk, "$root/lock", basename(readlink("/proc/thread-self"))))->acquire();
                $zk->create("$root/$name held", "");
            } catch (ZookeeperInterruptedException) {
                $zk->create("$root/$name interrupted", "");
            }';
        $main = "thread_start(\$thread); \$name = 'main'; $wait thread_join();";
        $script = $this->script($main, "\$name = 'thread'; $wait");
        $this->eventuallySame(3, static fn (): int => count($holder->contenders()));

        // Linux gives a signal for a thread's id to that thread.
        posix_kill((int) current(array_diff(array_slice($holder->contenders(), 1), [$script->pid])), SIGURG);

        $this->eventuallySame(['lock', 'thread interrupted'], $this->rootChildren(...));
        $holder->release();
        $script->finish();
        self::assertSame(['main held', 'thread interrupted'], array_values(preg_grep('/ /', $this->rootChildren())));
    }

    public function testForkedChildFindsNothingLockedByAThreadThatItLacks(): void
    {
        $script = $this->script('thread_start($thread);
            while (!$zk->exists("$root/busy")) { usleep(1000); }
            for ($signals = []; count($signals) < 50; $signals[] = pcntl_wtermsig($status)) {
                if (!$child = pcntl_fork()) {
                    pcntl_alarm(5);
                    ZooKeeper::setDebugLevel(ZooKeeper::LOG_LEVEL_ERROR);
                    ini_set("zookeeper.max_idle", 3);
                    $zk->get($root);
                    posix_kill(getmypid(), SIGKILL);
                }
                pcntl_waitpid($child, $status);
            }
            $zk->delete("$root/busy");
            thread_join();
            say($signals);', '$zk->create("$root/busy", "");
            for ($end = time() + 20; time() < $end && $zk->exists("$root/busy");) {
                for ($n = 0; $n < 2000; $n++) {
                    ZooKeeper::setDebugLevel(ZooKeeper::LOG_LEVEL_WARN);
                    ini_set("zookeeper.max_idle", 17 + $n % 2);
                }
            }');

        self::assertSame(array_fill(0, 50, SIGKILL), $script->receive());
        $script->finish();
    }

    public function testThreadsThatHaveEndedLeaveNothingAndHearOfNothing(): void
    {
        $link = $this->proxy();
        // A thread gets a descriptor at its first long wait, which a slow reply must not move into the counts.
        $script = $this->script('ZooKeeper::wait(0.01);
            $descriptors = function () use ($zk, $root, $thread) {
                thread_start($thread);
                thread_join();
                $zk->set($root, "changed");
                return count(scandir("/proc/self/fd"));
            };
            say(array_map(fn () => $descriptors(), range(1, 20)));
            hear();
            say($zk->get($root));', '$zk->get($root, fn () => null);
            $stream = ZooKeeper::eventStream();
            ($lock = new ZooKeeper\Lock($zk, "$root/lock"))->acquire();
            ZooKeeper::wait(0.01);', $link->address);

        $descriptors = $script->receive();
        self::assertSame($descriptors[1], end($descriptors));
        self::assertSame([], $this->ephemerals());
        $link->cut();
        $this->eventuallySame(2, $link->connections(...));

        self::assertSame('changed', $script->ask());
        $script->finish();
        self::assertSame(1, substr_count($script->stderr(), 'lost the connection'));
    }

    /** Both start with $zk and $root. The script has the thread's code in $thread. */
    private function script(string $main, string $thread, ?string $host = null): PhpProcess
    {
        $start = sprintf('$zk = new ZooKeeper("%s"); $root = "%s";', $host ?? $this->server->address, $this->root);
        $extensions = [self::$extension ??= $this->compile(), Php::extension()];
        return $this->php($start . $main, ['thread' => $start . $thread], extensions: $extensions);
    }

    private function compile(): string
    {
        $file = Reaper::scratchFolder('extension') . '/thread.so';
        $headers = explode(' ', exec((getenv('PHP_CONFIG') ?: 'php-config') . ' --includes'));
        $command = ['cc', '-shared', '-fPIC', ...$headers, '-o', $file, __DIR__ . '/programs/thread.c'];
        $this->own(new Process($command))->finish();
        return $file;
    }
}
