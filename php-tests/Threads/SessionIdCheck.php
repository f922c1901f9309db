<?php

declare(strict_types=1);

namespace ZkRs\Tests\Threads;

use ZookeeperSessionException;

/** A program that knows its node by the session's id never takes another request's for its own. */
final class SessionIdCheck extends ThreadsTestCase
{
    private const IDS = ['getClientId' => '$zk->getClientId()[0]', 'getSessionId' => '$zk->getSessionId()'];
    private const CREATE = '$mine = $zk->create("$root/node-", "", null, ZooKeeper::EPHEMERAL | ZooKeeper::SEQUENCE);';
    private const OWNED = 'array_values(array_filter(
        array_map(fn ($name) => "$root/$name", $zk->getChildren($root)),
        fn ($path) => $zk->exists($path)["ephemeralOwner"] === $id,
    ))';

    /**
     * @dataProvider orders
     * @param list<string> $steps Each is the number of a request and what it does.
     */
    public function testEachRequestFindsOnlyItsOwnNodeByItsOwner(string $id, array $steps): void
    {
        $requests = $this->openRequests(2);
        foreach ($steps as $step) {
            [$number, $action] = explode(' ', $step);
            $requests[$number - 1]->run($action === 'asks' ? "\$id = $id;" : self::CREATE);
        }

        self::assertCount(2, $this->ephemerals());
        foreach ($requests as $request) {
            self::assertSame([$request->ask('$mine')], $request->ask(self::OWNED));
            self::assertTrue($request->ask("\$id === $id"), 'the id stays');
        }
        $requests[0]->end();
        $this->eventuallySame([$requests[1]->ask('$mine')], $this->ephemerals(...));
    }

    public static function orders(): iterable
    {
        $orders = [
            ['1 asks', '2 asks', '1 creates', '2 creates'],
            ['1 asks', '1 creates', '2 creates', '2 asks'],
            ['1 creates', '1 asks', '2 creates', '2 asks'],
            ['1 creates', '2 asks', '2 creates', '1 asks'],
            ['1 creates', '2 creates', '1 asks', '2 asks'],
            ['1 creates', '2 creates', '2 asks', '1 asks'],
        ];
        foreach (self::IDS as $method => $id) {
            foreach ($orders as $steps) {
                yield "$method: " . implode(', ', $steps) => [$id, $steps];
            }
        }
    }

    public function testRequestWithoutANodeFindsNone(): void
    {
        [$owner, $rival] = $this->openRequests(2);
        $owner->run(self::CREATE);

        $stat = '$stat = $zk->exists("$root/" . $zk->getChildren($root)[0]);';
        self::assertFalse($rival->run($stat . 'return $stat["ephemeralOwner"] === $zk->getClientId()[0];'));
        self::assertSame([], $rival->run('$id = $zk->getSessionId(); return ' . self::OWNED . ';'));
    }

    /** As in `exists($path)['ephemeralOwner'] === getClientId()[0]`, when the holder ends between the two calls. */
    public function testStatOfARequestThatHasEndedSinceIsNotTheAskersOwn(): void
    {
        [$owner, $rival] = $this->openRequests(2);
        $node = $owner->run(self::CREATE . 'return $mine;');
        $seen = $rival->ask("\$zk->exists('$node')['ephemeralOwner']");

        $owner->end();

        self::assertNotContains($rival->ask('$zk->getClientId()[0]'), [$seen, 0]);
    }

    public function testAskerIsNotMovedToTheSessionOfANodeThatItHasSeen(): void
    {
        [$rival] = $this->openRequests(2);
        $rival->run('(new ZooKeeper($host))->getSessionId();');
        [$owner] = $this->openRequests(1);
        $node = $owner->run(self::CREATE . 'return $mine;');
        $seen = $rival->ask("\$zk->exists('$node')['ephemeralOwner']");

        $owner->end();

        self::assertNotSame($seen, $rival->ask('$zk->getClientId()[0]'));
    }

    public function testEveryStatOfAnEarlierNodeShowsTheId(): void
    {
        [$asker] = $this->openRequests(2);
        $id = $asker->run(self::CREATE . 'return $zk->getSessionId();');

        $stats = $asker->run('$zk->get($mine, null, $got);
            $zk->set($mine, "changed", -1, $set);
            return [$got, $set, $zk->exists($mine), $zk->getAcl($mine)[0]];');

        self::assertSame(array_fill(0, 4, $id), array_column($stats, 'ephemeralOwner'));
    }

    public function testLockAndWatchFromBeforeTheQuestionGoOn(): void
    {
        [$asker, $waiter] = $this->openRequests(2);
        $acquire = '($lock = new ZooKeeper\Lock($zk, "$root/lock"))->acquire();';
        $asker->run($acquire . '$zk->exists("$root/bell", function () use (&$heard) { $heard = true; });');
        $waiter->send("$acquire return 'taken';");
        $this->awaitChildren(2, '/lock');

        self::assertTrue($asker->run('$zk->getSessionId();
            $lock->transaction()->create("$root/bell", "")->commit();
            while (!$heard) { ZooKeeper::wait(); }
            return $lock->isHeld();'));

        self::assertTrue($waiter->isBusy());
        $asker->run('$lock->release();');
        self::assertSame('taken', $waiter->receive());
    }

    /** @dataProvider holds */
    public function testLossOfWhatItHeldBeforeTheQuestionBarsTheAskersWrites(string $hold): void
    {
        [$asker] = $this->openRequests(2);
        $asker->run('$zk->setWatcher(fn () => null);' . $hold . '$zk->getSessionId();');

        $this->link->expireSessions(array_slice($this->link->sessions(), 0, 1));

        $write = 'try { $zk->set($root, "as the holder"); } catch (Exception $e) { return $e::class; }';
        $this->eventuallySame(ZookeeperSessionException::class, static fn (): ?string => $asker->run($write));
    }

    public static function holds(): array
    {
        return ['a sequential node' => [self::CREATE], 'a lock' => ['(new ZooKeeper\Lock($zk, $root))->acquire();']];
    }

    public function testManyRequestsAtOnceEachFindOneNameWithTheirId(): void
    {
        $this->startApache();
        $page = '$zk = new ZooKeeper($host);
            $prefix = sprintf("x-%x-", $zk->getClientId()[0]);
            $mine = $zk->create("$root/$prefix", "", null, ZooKeeper::EPHEMERAL | ZooKeeper::SEQUENCE);
            usleep(2000);
            $found = array_values(preg_grep("/^$prefix/", $zk->getChildren($root)));
            echo $found === [basename($mine)] ? "" : "found " . count($found);';

        self::assertSame([200 => 500], $this->visitors($page, 500)->answers());
        $living = fn (): array => array_intersect($this->link->sessions(), $this->server->sessions());
        $this->eventually(static fn (): bool => count($living()) <= self::THREADS, 'a session per thread at most');
    }

    public function testGetEphemeralsShowsNoNodeOfAnotherRequest(): void
    {
        [$first, $second, $third] = $this->openRequests(3);
        $first->run(self::CREATE);
        $second->run(self::CREATE);

        foreach ([$first, $second] as $request) {
            self::assertSame([$request->ask('$mine')], $request->ask('$zk->getEphemerals($root)'));
        }
        self::assertSame([], $third->ask('$zk->getEphemerals($root)'));
    }
}
