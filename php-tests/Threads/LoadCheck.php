<?php

declare(strict_types=1);

namespace ZkRs\Tests\Threads;

use ZookeeperConnectionException;
use ZookeeperLockLostException;
use ZookeeperSessionException;

/** All threads contend for one lock, of each kind that programs use. */
final class LoadCheck extends ThreadsTestCase
{
    private const TURNS = 20_000;
    private const TWO_TURNS = __DIR__ . '/pages/turns.php';
    private const HAND_WRITTEN = __DIR__ . '/pages/hand-written-lock.php';
    private const EVERY_ENDING = ['200 exit', '200 return', '500 fatal-error', '500 time-limit'];
    /** Adds one to a number in a file, in a way that loses counts unless it is done in turns. */
    private const COUNT = '$seen = (int) file_get_contents($journal);
        usleep(200);
        file_put_contents($journal, $seen + 1);';

    private Journal $journal;

    protected function setUp(): void
    {
        parent::setUp();
        $this->journal = new Journal();
    }

    public function testThreadsTakeTurnsOverOneConnectionHoweverTheirRequestsEnd(): void
    {
        $server = $this->useOwnServer();
        $this->startSite(['host' => $server->address]);
        $visitors = $this->visitors(self::TWO_TURNS, self::TURNS / 2);

        [$connections, $longestQueue] = [[], 0];
        $this->awaitTurns(self::TURNS, function () use ($server, &$connections, &$longestQueue): void {
            $connections = $server->connections() + $connections;
            $longestQueue = max($longestQueue, count($this->observer->getChildren("$this->root/lock")));
        });

        self::assertSame(self::EVERY_ENDING, array_keys($visitors->answers()));
        self::assertSame([self::TURNS, 0], [$this->journal->held(), $this->journal->lost()]);
        $this->journal->assertTurnsFollowEachOtherWithRisingTokens();
        self::assertSame(self::THREADS, $longestQueue);
        unset($connections[$this->observer->sessionId()]);
        self::assertCount(1, $connections);
        self::assertGreaterThan(2 * self::TURNS, (int) current($connections)['recved'], 'it carried every turn');
        $this->eventuallySame([], $this->ephemerals(...));
        $this->eventuallySame([], $server->watches(...));
        self::assertArrayHasKey(key($connections), $server->connections());
    }

    public function testTurnsGoOnThroughAServerRestartAnExpiryAndAGracefulRestart(): void
    {
        $server = $this->useOwnServer();
        $this->startSite(ini: ['zookeeper.recv_timeout' => 30_000]);
        $visitors = $this->visitors(self::TWO_TURNS, 10 * self::TURNS);

        // Each fault, and the number of sessions that there have been after it.
        $faults = [[$server->restart(...), 1], [$this->expireSessions(...), 2], [$this->apache->restart(...), 3]];
        $this->awaitTurns(self::TURNS / 4);
        foreach ($faults as [$strike, $sessions]) {
            $strike();
            $this->awaitTurns($this->journal->held() + self::TURNS / 4);
            self::assertCount($sessions, $this->link->sessions());
            // The server's list is no snapshot, and can miss a session that is renewed at that moment.
            $living = fn (): array => array_values(array_intersect($this->link->sessions(), $server->sessions()));
            $this->eventuallySame(array_slice($this->link->sessions(), -1), $living);
        }

        $failures = array_diff_key($visitors->finish(), array_flip(self::EVERY_ENDING));
        self::assertContains($failures, [[], ['200 ' . ZookeeperLockLostException::class => 1]], 'only the holder');
        self::assertLessThanOrEqual(1, $this->journal->lost());
        $this->journal->assertTurnsFollowEachOtherWithRisingTokens();
        $this->eventuallySame([], $this->ephemerals(...));
    }

    public function testHandWrittenLockExcludesAlsoThroughExpiries(): void
    {
        $this->startSite();
        $visitors = $this->visitors(self::HAND_WRITTEN, 100_000);

        $expiries = 3;
        $this->awaitTurns(300);
        for ($round = 0; $round < $expiries; $round++) {
            $this->expireSessions();
            $this->awaitTurns($this->journal->held() + 300);
        }

        $failures = array_diff_key($visitors->finish(), [200 => true]);
        $expected = ['200 ' . ZookeeperSessionException::class, '200 ' . ZookeeperConnectionException::class];
        self::assertSame([], array_diff(array_keys($failures), $expected));
        self::assertArrayHasKey($expected[0], $failures, 'those in the queue were told');
        self::assertLessThanOrEqual($expiries * self::THREADS, array_sum($failures));
        self::assertLessThanOrEqual($expiries, $this->journal->lost());
        $this->journal->assertTurnsFollowEachOtherWithRisingTokens();
        self::assertCount($expiries + 1, $this->link->sessions());
        $this->eventuallySame([], $this->ephemerals(...));
    }

    public function testSymfonysStoreExcludes(): void
    {
        $this->startSite();
        $page = 'require "Symfony/Component/Lock/autoload.php";
            $store = new Symfony\Component\Lock\Store\ZookeeperStore(new Zookeeper("$host$root"));
            $lock = (new Symfony\Component\Lock\LockFactory($store))->createLock("job");
            $lock->acquire(true);' . self::COUNT;

        self::assertSame([200 => 300], $this->visitors($page, 300)->answers());
        self::assertStringEqualsFile($this->journal->path, '300');
        self::assertCount(1, $this->link->sessions());
    }

    public function testRequestsOfOnePhpSessionTakeTurnsAndSeeNoOtherVisitors(): void
    {
        $this->startSite(ini: ['session.save_handler' => 'zookeeper']);
        $page = 'session_save_path("$host$root");
            session_id($id = "visitor" . $_GET["n"] % 4);
            session_start();
            echo ($_SESSION["id"] ??= $id) === $id ? "" : "the data of another";
            $_SESSION["visits"] = ($_SESSION["visits"] ?? 0) + 1;
            $_GET["n"] % 3 === 0 && session_write_close();';

        self::assertSame([200 => 1000], $this->visitors($page, 1000)->answers());
        foreach (range(0, 3) as $visitor) {
            $stored = $this->observer->get("$this->root/php-sessid/visitor$visitor");
            self::assertSame("id|s:8:\"visitor$visitor\";visits|i:250;", $stored);
        }
        self::assertCount(1, $this->link->sessions());
    }

    public function testProgramsStartWhileOtherThreadsAreInCallsAndInheritNoConnection(): void
    {
        $this->startSite();
        $page = '$zk = new ZooKeeper($host);
            $lock = new ZooKeeper\Lock($zk, "$root/lock-" . $_GET["n"]);
            $lock->acquire();
            if ($_GET["n"] % 4 === 0) {
                $program = proc_open(["ls", "-l", "/proc/self/fd"], [1 => ["pipe", "w"]], $pipes);
                $listing = stream_get_contents($pipes[1]);
                echo proc_close($program) === 0 && exec("echo ran") === "ran" ? "" : "a program failed";
                preg_match_all("/socket:\[(\d+)\]/", $listing, $sockets);
                $port = sprintf(":%04X", explode(":", $host)[1]);
                foreach (file("/proc/net/tcp") as $line) {
                    [, , $peer, , , , , , , $inode] = preg_split("/ +/", trim($line));
                    echo str_ends_with($peer, $port) && in_array($inode, $sockets[1]) ? "it has our connection" : "";
                }
            }
            $lock->run(fn () => array_map(fn () => $zk->get($root), range(1, 10)));
            echo $lock->isHeld() ? "" : "the lock is lost";';

        self::assertSame([200 => 400], $this->visitors($page, 400)->answers());
        self::assertSame(1, $this->link->connections());
    }

    public function testEachRequestReadsItsOwnWriteFromTheSharedCache(): void
    {
        $this->startSite();
        $page = '$zk = new ZooKeeper($host);
            $cache = new ZooKeeper\Cache($zk, $root);
            $zk->create($node = "$root/" . $_GET["n"], "first");
            echo $cache->get($node), " ";
            $zk->set($node, "second");
            echo $cache->get($node), " ";
            $zk->delete($node);
            echo $cache->get($node) ?? "gone";';

        self::assertSame(['200 first second gone' => 1000], $this->visitors($page, 1000)->answers());
    }

    /**
     * @param array<string, mixed> $vars
     * @param array<string, scalar> $ini
     */
    private function startSite(array $vars = [], array $ini = []): void
    {
        $endings = array_map(static fn (array $ending): string => $ending[0]->code(), Ending::each());
        $this->startApache($vars + ['journal' => $this->journal->path, 'endings' => $endings], $ini);
    }

    /** The deadline is for each step forward, so that a slow machine passes and a stall does not. */
    private function awaitTurns(int $turns, ?callable $meanwhile = null): void
    {
        while (($before = $this->journal->held()) < $turns) {
            usleep(50_000);
            $this->eventually(fn (): bool => $this->journal->held() > $before, "a turn after the first $before");
            $meanwhile && $meanwhile();
        }
    }
}
