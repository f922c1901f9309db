<?php

declare(strict_types=1);

namespace ZkRs\Tests\Runtimes;

use ZkRs\Tests\Harness\Php;
use ZkRs\Tests\Harness\Process;
use ZkRs\Tests\Harness\Reaper;
use ZkRs\Tests\Harness\TestCase;

/** mod_php under Apache's prefork module, which starts PHP twice and again at each graceful restart. */
final class ApacheTest extends TestCase
{
    private const COUNT = '$zk = new ZooKeeper($host, null, 60_000);
        (new ZooKeeper\Lock($zk, "$root/lock"))->run(fn () => $zk->set($root, (int) $zk->get($root) + 1));
        echo getmypid(), " ", $zk->getSessionId();';

    public function testWorkersTakeTurnsOnOneSessionEachAndCloseItAtARestartOrStop(): void
    {
        $apache = $this->apache(3);
        foreach (['restart', 'restart', 'quit'] as $round => $end) {
            $bodies = array_unique([...$apache->request(self::COUNT, 10), ...$apache->request(self::COUNT, 10)]);
            $pairs = array_map(static fn (string $body): array => sscanf($body, '%d %d'), $bodies);
            $sessions = array_column($pairs, 1, 0);
            self::assertSameSize($pairs, $sessions, 'no worker had two sessions');
            self::assertSame((string) (20 * ($round + 1)), $this->observer->get($this->root));
            self::assertSame([], array_diff($sessions, $this->server->sessions()));

            $apache->$end();
            $this->eventuallySame([], fn (): array => array_intersect($sessions, $this->server->sessions()));
        }
        self::assertDoesNotMatchRegularExpression('/PHP (Warning|Fatal)|zk_rs (warn|error)/', $apache->log());
    }

    public function testCallbacksExceptionsAndPhpSessionsWorkAfterARestart(): void
    {
        $apache = $this->apache(1);
        $page = 'ini_set("session.save_handler", "zookeeper"); session_save_path("$host$root");
            session_id("visitor"); session_start();
            $zk = new ZooKeeper($host);
            $zk->get($root, function () use (&$heard) { $heard = "heard"; });
            $zk->set($root, "changed");
            while (!$heard) { usleep(1000); }
            try { $zk->get("$root/none"); } catch (ZookeeperNoNodeException) { $heard .= ", caught"; }
            echo "$heard, visit ", $_SESSION["n"] = ($_SESSION["n"] ?? 0) + 1, ", ", phpversion("zookeeper");';
        foreach ([1, 2, 3] as $visit) {
            self::assertSame(["heard, caught, visit $visit, " . phpversion('zookeeper')], $apache->request($page));
            $apache->restart();
        }
    }

    public function testExtensionWithTheSameHooksCanGoAndComeAtARestart(): void
    {
        $other = Reaper::scratchFolder('extension') . '/hooks.so';
        $headers = explode(' ', exec((getenv('PHP_CONFIG') ?: 'php-config') . ' --includes'));
        $compile = ['cc', '-shared', '-fPIC', ...$headers, '-o', $other, __DIR__ . '/programs/hooks.c'];
        $this->own(new Process($compile))->finish();
        $page = '$zk = new ZooKeeper($host);
            $zk->get($root, function () use (&$heard) { $heard = true; });
            $zk->set($root, "changed");
            while (!$heard) { usleep(1000); }
            gc_collect_cycles();
            echo function_exists("hooks_run") ? hooks_run() : "no hooks";';
        $apache = $this->apache(1, [$other, Php::extension()]);
        self::assertSame(['interrupt, collector'], $apache->request($page));

        $apache->configure([Php::extension()]);
        $apache->restart();
        self::assertSame(['no hooks'], $apache->request($page));

        $apache->configure([$other, Php::extension()]);
        $apache->restart();
        self::assertSame(['interrupt, collector'], $apache->request($page));
    }

    public function testLockOfARequestThatDiesIsFreedThoughItsWorkerLivesOn(): void
    {
        $apache = $this->apache(1);
        [$session] = $apache->request('$zk = new ZooKeeper($host);
            (new ZooKeeper\Lock($zk, "$root/lock"))->acquire();
            echo $zk->getSessionId(); flush();
            str_repeat("x", 1 << 30);');
        $this->eventuallySame([], fn (): array => $this->observer->getChildren("$this->root/lock"));
        self::assertSame([$session], $apache->request('echo (new ZooKeeper($host))->getSessionId();'));
        self::assertStringContainsString('Allowed memory size', $apache->log());
    }

    /** @param ?list<string> $extensions */
    private function apache(int $workers, ?array $extensions = null): Apache
    {
        $vars = ['host' => $this->server->address, 'root' => $this->root];
        return $this->own(new Apache($workers, $vars, $extensions));
    }
}
