<?php

declare(strict_types=1);

namespace ZkRs\Tests\Threads;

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

    public function testManyRequestsAtOnceEachFindOneNameWithTheirId(): void
    {
        $this->startApache();
        $page = '$zk = new ZooKeeper($host);
            $prefix = sprintf("x-%x-", $zk->getClientId()[0]);
            $mine = $zk->create("$root/$prefix", "", null, ZooKeeper::EPHEMERAL | ZooKeeper::SEQUENCE);
            usleep(2000);
            $found = array_values(preg_grep("/^$prefix/", $zk->getChildren($root)));
            echo $found === [basename($mine)] ? "" : "found " . count($found);';

        self::assertSame([200 => 500], $this->own(new Visitors($this->apache, $page, self::THREADS, 500))->answers());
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
