<?php

declare(strict_types=1);

namespace ZkRs\Tests\Faults\Memory;

use ZkRs\Tests\Harness\TestCase;

/** A Rust panic, from the build with the `test-panic` feature that ZK_RS_PANIC_SO names. */
final class PanicCheck extends TestCase
{
    private const PATIENCE = 120.0;

    public function testPanicNeitherCrashesNorLeaksNorStopsTheSession(): void
    {
        $build = getenv('ZK_RS_PANIC_SO') ?: self::fail('ZK_RS_PANIC_SO is not set: run make test-memory');
        $valgrind = new Valgrind();
        $script = $this->php(<<<'PHP'
            $panic = function (string $where): string {
                try {
                    zk_rs_panic($where);
                    return 'returned';
                } catch (ZookeeperException) {
                    return 'threw';
                }
            };
            $zk = new ZooKeeper($host, null, 60_000);
            $lock = new ZooKeeper\Lock($zk, "$root/lock");
            $lock->acquire();
            $zk->get($root, fn () => say(($value = $zk->get($root)) === 'heard' ? $value : $panic($value)));
            say($zk->getSessionId());
            while ($where = hear()) {
                say($panic($where));
                // No call is made here, so only a living keeper can deliver the two events.
                while (!ZkRs\Tests\Harness\Wait::readable([STDIN], hrtime(true) / 1e9 + 0.01)) {
                }
                hear();
                say([$zk->getSessionId(), $lock->contenders() !== [], $lock->transaction()->check($root)->commit()]);
            }
            // PHP leaves a cycle that lasts to the end to its allocator, and valgrind would call that a leak.
            $zk->unwatch($root);
            PHP, ini: Valgrind::INI, wrapper: $valgrind->wrapper(), extensions: [realpath($build)]);
        [$sessionId, $panics] = [$script->receive(self::PATIENCE), 0];

        foreach (['call' => 'threw', 'reactor' => 'threw', 'keeper' => 'returned'] as $where => $outcome) {
            self::assertSame($outcome, $script->ask($where, self::PATIENCE), $where);
            $this->observer->set($this->root, $where);
            self::assertSame($outcome, $script->receive(self::PATIENCE), "$where, from a callback");
            $panics += 2;
            $this->eventuallySame($panics, static fn () => substr_count($script->stderr(), 'panicked at'));
            $this->observer->set($this->root, 'heard');
            self::assertSame('heard', $script->receive(self::PATIENCE), "the watch after $where");
            self::assertSame([$sessionId, true, [true]], $script->ask(timeout: self::PATIENCE), $where);
        }

        $script->finish(self::PATIENCE);
        self::assertNotContains($sessionId, $this->server->sessions());
        $valgrind->assertClean();
    }

    public function testReleaseBuildHasNoWayToPanic(): void
    {
        self::assertFalse(function_exists('zk_rs_panic'));
    }
}
