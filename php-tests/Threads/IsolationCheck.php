<?php

declare(strict_types=1);

namespace ZkRs\Tests\Threads;

use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\Reaper;
use ZooKeeper;

/** Requests share a session, and each keeps its own nodes, watches, locks and settings. */
final class IsolationCheck extends ThreadsTestCase
{
    /** Makes one of each, under the name in $me. The watch is on a path that all share. */
    private const SETTLE = '$zk->create("$root/$me", "", null, ZooKeeper::EPHEMERAL);
        ($lock = new ZooKeeper\Lock($zk, "$root/$me-lock"))->acquire();
        $heard = false;
        $zk->exists("$root/shared", function () use (&$heard) { $heard = true; });';

    /** @dataProvider departures */
    public function testRequestThatLeavesTakesOnlyItsOwnWithIt(Ending|string $departure): void
    {
        [$stayer, $leaver] = $this->openRequests(2);
        $stayer->run('$me = "stayer";' . self::SETTLE);
        $stayers = $this->sortedEphemerals();
        $leaver->run('$me = "leaver";' . self::SETTLE);
        self::assertCount(4, $this->ephemerals());

        $departure instanceof Ending ? $leaver->end($departure) : $leaver->run($departure);

        $this->eventuallySame($stayers, $this->sortedEphemerals(...));
        $this->observer->create("$this->root/shared");
        self::assertTrue($stayer->run('while (!$heard) { ZooKeeper::wait(); } return $lock->isHeld();'));
        self::assertSame($stayers, $this->sortedEphemerals());
        self::assertSame(1, $this->link->connections());
    }

    public static function departures(): array
    {
        return Ending::each() + ['close()' => ['$zk->close();']];
    }

    public function testFatalErrorInACallbackDuringAWaitLeavesTheQueueToTheOthers(): void
    {
        [$holder, $victim, $next] = $this->openRequests(3);
        $acquire = '(new ZooKeeper\Lock($zk, "$root/lock"))->acquire();';
        $holder->run($acquire);
        $victim->send('$zk->exists("$root/bell", function () { ' . Ending::FatalError->code() . ' });' . $acquire);
        $this->awaitChildren(2, '/lock');
        $next->send("$acquire return 'taken';");
        $this->awaitChildren(3, '/lock');

        $this->observer->create("$this->root/bell");
        $victim->end(Ending::FatalError);

        $this->awaitChildren(2, '/lock');
        self::assertTrue($next->isBusy());
        $holder->end();
        self::assertSame('taken', $next->receive());
    }

    public function testUnwatchEndsOnlyTheCallersWatch(): void
    {
        [$stayer, $leaver] = $this->openRequests(2);
        $stayer->run('$me = "stayer";' . self::SETTLE);
        $leaver->run('$me = "leaver";' . self::SETTLE . '$zk->unwatch("$root/shared");');

        $this->observer->create("$this->root/shared");

        self::assertTrue($stayer->run('while (!$heard) { ZooKeeper::wait(); } return $heard;'));
        self::assertFalse($leaver->run('$zk->sync($root); ZooKeeper::dispatch(); return $heard;'));
    }

    public function testNodeOfAnotherRequestIsARivalsAlsoAfterAnExpiry(): void
    {
        [$owner, $rival] = $this->openRequests(2);
        $create = 'try { return $zk->create("$root/leader", "", null, ZooKeeper::EPHEMERAL); }
            catch (ZookeeperNodeExistsException) { return "taken"; }';
        $owner->run('$zk->setWatcher(function ($type) use (&$restored) {
                $restored = $restored || $type === ZooKeeper::EPHEMERAL_RESTORED_EVENT;
            });' . $create);
        self::assertSame('taken', $rival->run($create));

        $this->expireSessions();
        $owner->run('while (!$restored) { ZooKeeper::wait(); }');

        // In the owner's own request, this would be the client that replaces an expired one.
        self::assertSame('taken', $rival->run('$zk = new ZooKeeper($host, fn () => null);' . $create));
        $rival->end();
        self::assertSame(ZooKeeper::CONNECTED_STATE, $owner->ask('$zk->getState()'));
        self::assertSame(["$this->root/leader"], $this->ephemerals());
    }

    public function testCredentialsStayWithTheirRequest(): void
    {
        [$insider, $outsider] = $this->openRequests(2);
        $insider->run('$zk->addAuth("digest", "app:secret");
            $zk->create("$root/guarded", "", [["perms" => ZooKeeper::PERM_ALL, "scheme" => "auth", "id" => ""]]);');

        $code = $outsider->run('try { $zk->get("$root/guarded"); } catch (Exception $e) { return $e->getCode(); }');

        self::assertSame(ZooKeeper::NOAUTH, $code);
    }

    public function testIniSetStaysWithItsRequest(): void
    {
        [$setter, $other] = $this->openRequests(2);
        $granted = '$new = new ZooKeeper($host); $new->exists($root); return $new->getRecvTimeout();';

        self::assertSame(7000, $setter->run('ini_set("zookeeper.recv_timeout", "7000");' . $granted));
        self::assertSame(10_000, $other->run($granted));
        $other->end();
        self::assertSame(7000, $setter->run($granted));
    }

    /** @dataProvider waysToSetTheLevel */
    public function testLogLevelAndStreamStayWithTheirRequest(string $setLevel): void
    {
        $folder = Reaper::scratchFolder('logs');
        chmod($folder, 0o777);
        $this->startApache(['folder' => $folder]);
        [$verbose, $plain, $passing] = $this->openRequests(3);
        $verbose->run($setLevel . '$zk->setLogStream(fopen("$folder/verbose", "w"));');
        $plain->run('$zk->setLogStream(fopen("$folder/plain", "w"));');
        $passing->run('ZooKeeper::setDebugLevel(ZooKeeper::LOG_LEVEL_ERROR);');
        $passing->end();
        $outage = function (OpenRequest $request): void {
            $request->run('$zk->get($root);');
            $this->link->dropReply(Opcode::GET_DATA);
            $request->run('$zk->get($root); ZooKeeper::dispatch();');
        };
        $levels = static function (string $log) use ($folder): array {
            preg_match_all('/zk_rs (\w+):/', (string) file_get_contents("$folder/$log"), $found);
            return array_values(array_unique($found[1]));
        };

        $outage($plain);
        self::assertSame(['warn'], $levels('plain'));
        $outage($verbose);
        self::assertContains('info', $levels('verbose'));
        $plain->end();
        self::assertSame(['warn'], $levels('plain'));
    }

    public static function waysToSetTheLevel(): array
    {
        return [
            'setDebugLevel' => ['ZooKeeper::setDebugLevel(ZooKeeper::LOG_LEVEL_INFO);'],
            'ini_set' => ['ini_set("zookeeper.log_level", "info");'],
        ];
    }

    public function testCacheThatOneRequestLoadedServesTheOthersAndFollowsChanges(): void
    {
        $this->observer->create("$this->root/flag", 'off');
        [$loader, $reader] = $this->openRequests(2);
        $read = 'return (new ZooKeeper\Cache($zk, $root))->get("$root/flag");';
        self::assertSame('off', $loader->run($read));
        $this->link->resetCounts();

        self::assertSame('off', $reader->run($read));
        self::assertSame(0, $this->link->requests());

        $loader->end(Ending::FatalError);
        $this->observer->set("$this->root/flag", 'on');
        $this->eventuallySame('on', static fn (): string => $reader->run($read));
    }

    /** @return list<string> */
    private function sortedEphemerals(): array
    {
        $paths = $this->ephemerals();
        sort($paths);
        return $paths;
    }
}
