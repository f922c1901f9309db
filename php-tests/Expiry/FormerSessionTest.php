<?php

declare(strict_types=1);

namespace ZkRs\Tests\Expiry;

use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\Server;
use ZkRs\Tests\Harness\TestCase;
use ZkRs\Tests\Harness\Wait;
use ZooKeeper;

/** A server that restarts keeps a session that its client has given up. Its nodes are not taken for a rival's. */
final class FormerSessionTest extends TestCase
{
    /** @dataProvider unanswered */
    public function testCreateWaitsForTheFormerSessionsNodeToGo(int $flags, bool $deletes): void
    {
        $this->useOwnServer(new Server());
        $link = $this->proxy();
        $deletes
            ? $link->dropRequest(Opcode::DELETE, thenRefuse: true)
            : $link->dropReply(Opcode::ANY_CREATE, thenRefuse: true);
        $program = $this->php(<<<'PHP'
            $zk = new ZooKeeper($host, null, 3000, ['connect_timeout' => 20_000]);
            $zk->exists($root);
            say($zk->getSessionId());
            if ($deletes) {
                $zk->create("$root/node", 'first', null, $flags);
                try {
                    $zk->delete("$root/node");
                } catch (ZookeeperConnectionException) {
                }
            }
            say([$zk->create("$root/node", 'mine', null, $flags), $zk->getSessionId()]);
            hear();
            PHP, ['host' => $link->address] + compact('flags', 'deletes'));
        $former = $program->receive();
        $this->eventuallySame(1, $link->faults(...));
        $this->eventually(fn () => $this->observer->exists("$this->root/node"), 'the node');

        $this->server->stop();
        $givenUp = Wait::now() + 4.2;
        $this->eventually(static fn () => Wait::now() > $givenUp, '4T/3 to pass');
        $this->server->start();
        $link->heal();

        [$path, $session] = $program->receive();
        self::assertSame("$this->root/node", $path);
        self::assertNotSame($former, $session);
        self::assertSame($session, $this->connect()->exists($path)['ephemeralOwner']);
    }

    public static function unanswered(): array
    {
        return [
            'the create of a plain node' => [ZooKeeper::EPHEMERAL, false],
            'the create of a presence' => [ZooKeeper::EPHEMERAL | ZooKeeper::PRESENCE, false],
            'the delete of a plain node' => [ZooKeeper::EPHEMERAL, true],
        ];
    }
}
