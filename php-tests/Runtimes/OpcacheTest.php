<?php

declare(strict_types=1);

namespace ZkRs\Tests\Runtimes;

use ZkRs\Tests\Harness\Php;
use ZkRs\Tests\Harness\TestCase;

/** OPcache's preloading, and its JIT. */
final class OpcacheTest extends TestCase
{
    private const PRELOAD = '
        class Client extends ZooKeeper { const KIND = self::EPHEMERAL; }
        class Turn extends ZooKeeper\Lock {}
        class Busy extends ZookeeperLockTimeoutException {}
        $zk = new Client($host);
        $zk->create("$root/preloading", "", null, Client::KIND);
        $zk->set($root, (string) $zk->getSessionId());';

    private const USE_PRELOADED = '$zk = new Client($host);
        $held = (new Turn($zk, "$root/lock"))->run(fn (Turn $turn) => $turn->isHeld());
        say(["held" => $held && new Busy() instanceof ZookeeperException, "pid" => getmypid(),
            "session" => $zk->getSessionId()]);';

    public function testPreloadedSubclassesWorkInTheCli(): void
    {
        self::assertTrue($this->php(self::USE_PRELOADED, ini: $this->preloading())->receive()['held']);
        $this->eventuallySame(false, fn (): array|bool => $this->observer->exists("$this->root/preloading"));
    }

    public function testFpmWorkersDoNotShareTheSessionThatPreloadingOpened(): void
    {
        $pool = $this->fpm(2, ini: $this->preloading());
        $responses = $pool->requestMany(self::USE_PRELOADED, 20);
        $answers = array_map(static fn ($response): array => $response->json(), $responses);

        self::assertSame([true], array_unique(array_column($answers, 'held')));
        $sessions = array_column($answers, 'session', 'pid');
        self::assertSameSize($sessions, array_unique(array_column($answers, 'session')));
        self::assertNotContains((int) $this->observer->get($this->root), [0, ...$sessions]);
        $this->eventuallySame(false, fn (): array|bool => $this->observer->exists("$this->root/preloading"));
    }

    /** @dataProvider jitModes */
    public function testCallbacksInterruptAHotLoopThatCallsNothing(string $mode): void
    {
        $child = $this->php('
            final class Seen { public static int $changes = 0; }
            function spin(int $goal): int { for ($n = 0; Seen::$changes < $goal; $n++); return $n; }
            $free = fn () => opcache_get_status(false)["jit"]["buffer_free"];
            $zk = new ZooKeeper($host);
            $zk->get($root, function () { Seen::$changes++; });
            for ($goal = 1; $goal <= 20; $goal++) { say("spinning"); spin($goal); }
            say([opcache_get_status(false)["jit"]["on"], $free() < opcache_get_status(false)["jit"]["buffer_size"]]);
        ', ini: self::jit($mode));
        for ($change = 1; $change <= 20; $change++) {
            self::assertSame('spinning', $child->receive());
            $this->observer->set($this->root, (string) $change);
        }
        self::assertSame([true, true], $child->receive());
    }

    /** @dataProvider jitModes */
    public function testExceptionFromACallbackLeavesAHotLoopWithItsVariablesIntact(string $mode): void
    {
        $child = $this->php('
            function spin(): bool {
                [$n, $twice] = [0, 0];
                try {
                    while (true) { $n++; $twice += 2; if ($n === 100_000) { say("hot"); } }
                } catch (DomainException) {
                    return $n >= 100_000 && $twice === 2 * $n;
                }
            }
            $zk = new ZooKeeper($host);
            $zk->get($root, fn () => throw new DomainException());
            say(spin());
        ', ini: self::jit($mode));
        self::assertSame('hot', $child->receive());
        $this->observer->set($this->root, 'changed');
        self::assertTrue($child->receive());
    }

    /** @dataProvider jitModes */
    public function testCompiledCodeCallsTheExtensionWithReferencesAndExceptions(string $mode): void
    {
        $child = $this->php('
            function work(ZooKeeper $zk, string $root): array {
                for ([$n, $versions, $missing] = [0, 0, 0]; $n < 300; $n++) {
                    $zk->set($root, $n);
                    $zk->get($root, null, $stat);
                    $versions += $stat["version"];
                    try { $zk->get("$root/none"); } catch (ZookeeperNoNodeException) { $missing++; }
                }
                return [$versions, $missing];
            }
            say(work(new ZooKeeper($host), $root));
        ', ini: self::jit($mode));
        self::assertSame([array_sum(range(1, 300)), 300], $child->receive());
    }

    public static function jitModes(): array
    {
        return ['tracing' => ['tracing'], 'function' => ['function']];
    }

    /** @return array<string, scalar> */
    private static function jit(string $mode): array
    {
        // OPcache leaves a file alone for its first two seconds, unless told otherwise.
        return [
            'opcache.enable_cli' => 1,
            'opcache.file_update_protection' => 0,
            'opcache.jit' => $mode,
            'opcache.jit_buffer_size' => '16M',
        ];
    }

    /** @return array<string, scalar> */
    private function preloading(): array
    {
        $script = Php::script(self::PRELOAD, ['host' => $this->server->address, 'root' => $this->root]);
        $user = posix_getpwuid(posix_geteuid())['name'];
        return ['opcache.enable_cli' => 1, 'opcache.preload' => $script, 'opcache.preload_user' => $user];
    }
}
