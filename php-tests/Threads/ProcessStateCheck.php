<?php

declare(strict_types=1);

namespace ZkRs\Tests\Threads;

use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\Reaper;

/** What a process has only one of, while several requests use it: the error log, the limits, the pool. */
final class ProcessStateCheck extends ThreadsTestCase
{
    public function testOutageIsInTheErrorLogOnceThoughOtherRequestsAreSilentOrHaveAStream(): void
    {
        chmod($folder = Reaper::scratchFolder('logs'), 0o777);
        $this->startApache(['folder' => $folder]);
        [$silent, $redirected] = $requests = $this->openRequests(5);
        $redirected->run('$zk->setLogStream(fopen("$folder/stream", "w"));');
        $silent->run('ini_set("zookeeper.log_level", "off"); $zk->get($root);');

        $this->link->dropReply(Opcode::GET_DATA);
        $silent->run('$zk->get($root);');
        array_map(static fn (OpenRequest $request) => $request->end(), $requests);

        self::assertSame(1, substr_count($this->apache->log(), 'lost the connection'));
        self::assertSame(1, substr_count(file_get_contents("$folder/stream"), 'lost the connection'));
    }

    public function testOutageBesideASilentRequestIsLoggedByTheNextToBegin(): void
    {
        [$silent] = $this->openRequests(1);
        $silent->run('ini_set("zookeeper.log_level", "off"); $zk->get($root);');
        $this->link->dropReply(Opcode::GET_DATA);
        $silent->run('$zk->get($root);');
        self::assertStringNotContainsString('lost the connection', $this->apache->log());

        $this->openRequests(1);

        self::assertSame(1, substr_count($this->apache->log(), 'lost the connection'));
    }

    public function testLargestIdleLimitHoldsUntilItsRequestEnds(): void
    {
        $this->startApache(ini: ['zookeeper.max_idle' => 1]);
        [$generous, $frugal] = $this->openRequests(2);
        $generous->run('ini_set("zookeeper.max_idle", "4");');
        $frugal->run('ini_set("zookeeper.max_idle", "0");');
        // A thread that starts, and a request that ends, both write php.ini's value.
        $this->openRequests(1)[0]->end();
        $use = static fn (int $n): int => $frugal->run("\$new = new ZooKeeper(\$host, null, 50_000 + $n);
            \$owner = \$new->exists(\$new->create(\"\$root/node\", '', null, ZooKeeper::EPHEMERAL))['ephemeralOwner'];
            \$new->close();
            return \$owner;");
        $open = fn (array $sessions): int => count(array_intersect($sessions, $this->server->sessions()));

        $sessions = array_map($use, range(1, 6));
        $this->eventuallySame(4, static fn (): int => $open($sessions));

        $generous->end();
        $sessions[] = $use(7);
        $this->eventuallySame(0, static fn (): int => $open($sessions));
    }

    public function testOrderOfServersStaysWithItsRequest(): void
    {
        [$first, $second] = [$this->proxy(), $this->proxy()];
        $this->startApache(['both' => "$first->address,$second->address"]);
        [$orderly, $other] = $this->openRequests(2);
        $orderly->run('ZooKeeper::setDeterministicConnOrder(true);');
        $other->run('ZooKeeper::setDeterministicConnOrder(false);');
        $connect = 'for ($n = 0; $n < 30; $n++) { (new ZooKeeper($both, options: ["persistent" => 0]))->sync("/"); }';

        // A first server that is slow to answer is overtaken by the second, so count attempts, not sessions.
        $orderly->run($connect);
        self::assertGreaterThanOrEqual(30, $first->connections());

        $before = $second->connections();
        $other->run($connect);
        self::assertGreaterThan($before, $second->connections());
    }
}
