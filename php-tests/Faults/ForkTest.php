<?php

declare(strict_types=1);

namespace ZkRs\Tests\Faults;

use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\Php;
use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\ProcFs;
use ZkRs\Tests\Harness\TestCase;

/** A forked child works on a session of its own, and cannot harm its parent's. */
final class ForkTest extends TestCase
{
    /** The parent holds a lock, a plain ephemeral node, a claimed one and a watch. It forks on each order. */
    private const PARENT = <<<'PHP'
        function outcome(callable $call): mixed
        {
            try {
                return $call();
            } catch (ZookeeperException) {
                return 'threw';
            }
        }
        $zk = new ZooKeeper($host, null, 30_000, $options ?? []);
        $lock = new ZooKeeper\Lock($zk, "$root/lock");
        $lock->acquire();
        $zk->create("$root/plain", 'mine', null, ZooKeeper::EPHEMERAL);
        outcome(fn () => $zk->get("$root/claim"));
        $zk->create("$root/claim", 'mine', null, ZooKeeper::EPHEMERAL);
        $heard = [];
        $zk->get($root, function () use (&$heard, $zk, $root): void {
            $heard[] = $zk->get($root);
        });
        say($zk->getSessionId());
        while ($order = hear()) {
            if ($order === 'report') {
                ZooKeeper::dispatch();
                say([$zk->getSessionId(), $lock->isHeld(), ZooKeeper::stats()[0]['reconnects'], end($heard)]);
            } elseif (pcntl_fork() === 0) {
                %s;
                exit(0);
            } else {
                pcntl_wait($status);
                say(pcntl_wifexited($status) ? pcntl_wexitstatus($status) : 'killed');
            }
        }
        PHP;

    private PhpProcess $parent;
    private int $sessionId;
    /** @var list<string> */
    private array $nodes;

    /**
     * @testWith [1]
     *           [0]
     */
    public function testChildReadsOnASessionOfItsOwnAndTheParentKeepsItsLock(int $persistent): void
    {
        $this->observer->set($this->root, 'value');
        $this->fork('say([$zk->get($root), $zk->getSessionId()])', ['options' => ['persistent' => $persistent]]);

        [$value, $childSession] = $this->parent->receive();

        self::assertSame('value', $value);
        self::assertNotSame($this->sessionId, $childSession);
        $this->assertChildEndsAndParentIsUnharmed();
        self::assertNotContains($childSession, $this->server->sessions());
    }

    /** @dataProvider endings */
    public function testParentIsUnharmedByAChildThat(string $child, int|string $status): void
    {
        $this->fork($child);

        $this->assertChildEndsAndParentIsUnharmed($status);
    }

    public static function endings(): array
    {
        return [
            'only exits' => ['', 0],
            'releases the lock' => ['$lock->release()', 0],
            'closes the object' => ['$zk->close()', 0],
            'connects the object anew' => ['$zk->connect($host); $zk->get($root)', 0],
            'drops the watch' => ['$zk->unwatch($root)', 0],
            'makes an object of its own' => ['(new ZooKeeper($host, null, 30_000))->get($root)', 0],
            'forks again' => ['$zk->get($root); pcntl_fork() ? pcntl_wait($status) : $zk->get($root)', 0],
            'dies of a fatal error' => ['$zk->get($root); eval("function outcome() {}")', 255],
            'is killed' => ['$zk->get($root); posix_kill(getmypid(), SIGKILL)', 'killed'],
        ];
    }

    public function testChildHoldsNoneOfTheParentsLocksNodesOrWatches(): void
    {
        $this->fork(<<<'PHP'
            $held = $lock->isHeld();
            $zk->set($root, 'by the child');
            $zk->sync($root);
            ZooKeeper::dispatch();
            say([$held, $lock->tryAcquire(), $zk->getEphemerals(), $heard, ZooKeeper::stats()[0]['watches']])
            PHP);

        self::assertSame([false, false, [], [], 0], $this->parent->receive());
        $this->assertChildEndsAndParentIsUnharmed();
    }

    public function testChildCannotChangeOrClaimWhatTheParentHeld(): void
    {
        $proxy = $this->proxy();
        $this->fork(<<<'PHP'
            say(array_map('outcome', [
                fn () => $zk->set("$root/plain", 'stolen'),
                fn () => $zk->delete("$root/plain"),
                fn () => $zk->get("$root/claim"),
                fn () => $zk->delete("$root/claim"),
                fn () => $zk->transaction()->delete("$root/claim")->commit(),
                fn () => $zk->get("$root/plain"),
                fn () => (new ZooKeeper($host))->get("$root/plain"),
            ]))
            PHP, ['host' => $proxy->address]);

        self::assertSame([...array_fill(0, 6, 'threw'), 'mine'], $this->parent->receive());
        self::assertSame(0, $proxy->requests([Opcode::SET_DATA, Opcode::DELETE]));
        $this->assertChildEndsAndParentIsUnharmed();
    }

    public function testChildWaitsForTheParentsLockLikeAnyRival(): void
    {
        $daemon = $this->php(<<<'PHP'
            $lock = new ZooKeeper\Lock(new ZooKeeper($host), $root);
            $lock->acquire();
            $token = $lock->fencingToken();
            if (pcntl_fork() === 0) {
                say($lock->run(fn () => $lock->fencingToken() > $token));
                exit;
            }
            hear();
            $lock->release();
            pcntl_wait($status);
            PHP);
        $this->eventuallySame(2, fn () => count($this->observer->getChildren($this->root)));

        self::assertNull($daemon->pollLine());
        self::assertTrue($daemon->ask());
    }

    /** @dataProvider children */
    public function testChildDoesNotKeepTheParentsDescriptorsOpen(string $spawn): void
    {
        $daemon = $this->php(<<<PHP
            say('started');
            hear();
            \$zk = new ZooKeeper(\$host, null, 30_000);
            \$events = ZooKeeper::eventStream();
            say(\$zk->getSessionId());
            hear();
            $spawn;
            hear();
            PHP);
        $daemon->receive();
        $before = ProcFs::descriptors($daemon->pid);
        $sessionId = $daemon->ask();
        $opened = array_diff_assoc(ProcFs::descriptors($daemon->pid), $before);
        foreach ($opened as $descriptor => $target) {
            preg_match('/^flags:\s+(\d+)/m', file_get_contents("/proc/$daemon->pid/fdinfo/$descriptor"), $flags);
            self::assertNotSame(0, octdec($flags[1]) & 0o2000000, "$target is close-on-exec");
        }

        $child = $daemon->ask();
        $daemon->signal(SIGKILL);

        $this->eventually(fn () => !isset($this->server->connections()[$sessionId]), 'the connection to close', 10.0);
        self::assertTrue(ProcFs::isAlive($child));
    }

    public static function children(): array
    {
        return [
            'fork' => ['if (pcntl_fork() === 0) { say(getmypid()); sleep(60); }'],
            'fork and exec' => ['say((int) exec("sleep 60 >/dev/null & echo $!"))'],
        ];
    }

    public function testTwoHundredForksWhileTheKeeperIsBusyWithEvents(): void
    {
        $this->observer->create("$this->root/busy");
        // Paced, so that the forks get their share of the machine.
        $this->php(<<<'PHP'
            $writer = new ZkRs\Tests\Harness\Observer($host);
            for ($change = 0; $change < 200_000; $change++) {
                $writer->set("$root/busy", "$change");
                usleep(200);
            }
            PHP);
        $daemon = $this->php(<<<'PHP'
            $zk = new ZooKeeper($host, null, 30_000);
            $lock = new ZooKeeper\Lock($zk, "$root/lock");
            $lock->acquire();
            $events = 0;
            $watch = new ZooKeeper\Watch($zk, "$root/busy", function () use (&$events): void {
                $events++;
            });
            say($zk->getSessionId());
            while (hear()) {
                for ($seen = $events; $events === $seen;) {
                    ZooKeeper::wait(1.0);
                }
                if (pcntl_fork() === 0) {
                    say([$zk->exists($root) !== false, $lock->isHeld()]);
                    exit(0);
                }
                pcntl_wait($status);
                say([$status, $zk->getSessionId(), $lock->isHeld()]);
            }
            PHP);
        $sessionId = $daemon->receive();
        $nodes = $this->server->ephemerals()[$sessionId];

        for ($fork = 1; $fork <= 200; $fork++) {
            self::assertSame([true, false], $daemon->ask(), "child $fork");
            self::assertSame([0, $sessionId, true], $daemon->receive(), "the parent after child $fork");
        }

        self::assertSame($nodes, $this->server->ephemerals()[$sessionId]);
    }

    public function testWorkersOfAMasterThatConnectedDuringPreloadingHaveSessionsOfTheirOwn(): void
    {
        $preload = Php::script(<<<'PHP'
            $zk = new ZooKeeper($host);
            (new ZooKeeper\Lock($zk, "$root/lock"))->acquire();
            $zk->set($root, getmypid() . ' ' . $zk->getSessionId());
            PHP, ['host' => $this->server->address, 'root' => $this->root]);
        // As root, PHP preloads in a child instead. The capability lets the other user reach the test's files.
        $notRoot = ['setpriv', '--reuid=65534', '--inh-caps=+dac_override', '--ambient-caps=+dac_override'];
        $pool = FpmUnder::command(
            posix_geteuid() === 0 ? $notRoot : [],
            fn () => $this->fpm(2, ini: ['opcache.preload' => $preload], pool: ['pm.max_requests' => 5]),
        );
        [$preloader, $preloadSession] = array_map('intval', explode(' ', $this->observer->get($this->root)));
        self::assertSame($pool->master->pid, $preloader);

        $responses = $pool->requestMany(<<<'PHP'
            $zk = new ZooKeeper($host);
            say((new ZooKeeper\Lock($zk, "$root/lock"))->run(fn () => [getmypid(), $zk->getSessionId()], 10.0));
            PHP, 20);

        $pairs = array_unique(array_map(static fn ($response) => $response->json(), $responses), SORT_REGULAR);
        $sessions = array_unique([$preloadSession, ...array_column($pairs, 1, 0)]);
        self::assertGreaterThanOrEqual(4, count($pairs), 'recycled workers were forked too');
        self::assertCount(count($pairs) + 1, $sessions);
        $pool->quit();
        self::assertSame([], array_intersect($sessions, $this->server->sessions()));
    }

    /** @param array<string, mixed> $vars */
    private function fork(string $child, array $vars = []): void
    {
        $this->parent = $this->php(sprintf(self::PARENT, $child), $vars);
        $this->sessionId = $this->parent->receive();
        $this->nodes = $this->server->ephemerals()[$this->sessionId];
        $this->parent->send('fork');
    }

    private function assertChildEndsAndParentIsUnharmed(int|string $status = 0): void
    {
        self::assertSame($status, $this->parent->receive());
        $this->observer->set($this->root, 'afterwards');
        $this->eventuallySame([$this->sessionId, true, 0, 'afterwards'], fn () => $this->parent->ask('report'));
        self::assertCount(3, $this->nodes);
        self::assertSame($this->nodes, $this->server->ephemerals()[$this->sessionId]);
        self::assertSame('mine', $this->observer->get("$this->root/plain"));
    }
}
