<?php

declare(strict_types=1);

namespace ZkRs\Tests\Sessions;

use ZkRs\Tests\Harness\Ensemble;
use ZkRs\Tests\Harness\Proxy;

/** A visitor's next request can reach a server that has not yet heard of what the last one did. */
final class LaggingFollowerTest extends SessionTestCase
{
    private static Ensemble $ensemble;

    public static function setUpBeforeClass(): void
    {
        // A follower that is cut off serves on for so many ticks.
        self::$ensemble = (new Ensemble(['syncLimit' => 150], partitionable: true))->start();
    }

    public static function tearDownAfterClass(): void
    {
        self::$ensemble->stop();
    }

    /** @dataProvider visits */
    public function testNextRequestSeesWhatTheLastOneDid(array $ini, bool $known, string $last, array $expected): void
    {
        $this->useServer(self::$ensemble->leader());
        $this->observer->ensurePath("$this->root/php-sessid");
        if ($known) {
            $this->store('n|i:1;');
        }
        [$follower] = self::$ensemble->followers();
        $proxy = $this->own(new Proxy($follower->address));
        $next = $this->request('warm', $ini, $proxy->address . $this->root);
        self::quietly($next, 'session_start(); session_write_close();');
        $this->afterwards(self::$ensemble->heal(...));
        self::$ensemble->isolate($follower);

        $visit = "session_start(); $last; session_commit(); return session_id();";
        $id = self::quietly($this->request(ini: $ini), $visit) ?: self::ID;
        $proxy->resetCounts();
        $next->send("session_id('$id'); session_start(); session_commit(); return [session_id(), \$_SESSION];");
        $this->eventually(static fn (): bool => $proxy->requests() >= 2, 'the request to ask the follower');
        self::$ensemble->heal();

        self::assertSame([[$id, $expected], ''], $next->receive());
    }

    public static function visits(): array
    {
        [$strict, $unlocked] = [['session.use_strict_mode' => 1], ['zookeeper.session_lock' => 0]];
        $save = '$_SESSION["n"] = 2';
        return [
            'a new session in strict mode' => [$strict, false, $save, ['n' => 2]],
            'a regenerated id in strict mode' => [$strict, true, 'session_regenerate_id(true)', ['n' => 1]],
            'a new session in strict mode without locks' => [$strict + $unlocked, false, $save, ['n' => 2]],
            'a change without locks' => [$unlocked, true, $save, ['n' => 2]],
            'a logout without locks' => [$unlocked, true, 'session_destroy()', []],
        ];
    }
}
