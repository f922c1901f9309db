<?php

declare(strict_types=1);

namespace ZkRs\Tests\Expiry;

use ZkRs\Tests\Core\EventLog;
use ZkRs\Tests\Harness\Wire;
use ZooKeeper;
use ZookeeperNodeExistsException;

/** A program that answers an expiry with a new object gets what it gets from PECL's extension. */
final class ReplacementTest extends ExpiryTestCase
{
    /** It leaves each old client in a reference cycle, and makes the new one in the callback or in its loop. */
    private const DAEMON = <<<'PHP'
        final class Client
        {
            public static int $made = 0;
            public ZooKeeper $zk;
            public bool $expired = false;

            public function __construct(private array $vars)
            {
                ['host' => $host, 'path' => $path, 'options' => $options] = $vars;
                $this->zk = new ZooKeeper($host, [$this, 'hear'], 10000, $options);
                if ($path && !$this->zk->exists($path = str_replace('N', self::$made, $path))) {
                    $this->zk->create($path, (string) self::$made, null, ZooKeeper::EPHEMERAL);
                }
                $this->zk->exists('/', [$this, 'hear']);
                self::$made++;
            }

            public function hear($type, $state): void
            {
                if ($type === ZooKeeper::SESSION_EVENT && $state === ZooKeeper::EXPIRED_SESSION_STATE) {
                    $this->expired = true;
                    $GLOBALS['heard']++;
                    $this->vars['inCallback'] && $GLOBALS['client'] = new Client($this->vars);
                }
            }
        }
        $GLOBALS['heard'] = 0;
        $GLOBALS['client'] = new Client($vars = compact('host', 'path', 'options', 'inCallback'));
        for (say('ready'); $wanted = hear(); say(Client::$made)) {
            while (Client::$made < $wanted) {
                ZooKeeper::wait(0.01);
                if ($GLOBALS['client']->expired) {
                    $GLOBALS['client'] = new Client($vars);
                }
            }
            array_map(fn () => $GLOBALS['client']->zk->sync('/'), range(1, 8));
        }
        say([Client::$made, $GLOBALS['heard']]);
        gc_collect_cycles();
        say(array_sum(array_column(ZooKeeper::stats(), 'objects')));
        hear();
        PHP;

    /** @dataProvider daemons */
    public function testClientsDoNotMultiplyAndTheLastKeepsItsNode(bool $inCallback, string $name, int $shares): void
    {
        $daemon = $this->php(self::DAEMON, [
            'host' => $this->link->address,
            'path' => $name ? "$this->root/$name" : '',
            'options' => ['persistent' => $shares],
            'inCallback' => $inCallback,
        ]);
        $daemon->receive();
        $expected = static fn (int $made) => $name ? [str_replace('N', (string) ($made - 1), $name)] : [];

        foreach ([2, 3, 4] as $made) {
            $this->expireWhile();
            self::assertSame($made, $daemon->ask($made));
            $this->eventuallySame($expected($made), $this->rootChildren(...));
        }

        self::assertSame([4, 3], $daemon->ask(0));
        self::assertSame(1, $daemon->receive());
        self::assertSame($expected(4), $this->rootChildren());
        $name && self::assertSame('3', $this->observer->get("$this->root/{$expected(4)[0]}"));
    }

    public static function daemons(): iterable
    {
        foreach (['in the callback' => true, 'later' => false] as $when => $inCallback) {
            foreach (['one path' => 'node', 'a path each' => 'node-N', 'no node' => ''] as $what => $name) {
                yield "$when, $what" => [$inCallback, $name, 1];
            }
            yield "$when, a session each" => [$inCallback, 'node', 0];
        }
    }

    public function testOwnerThatHasHeardAndMadeNoCallIsExpiredForGood(): void
    {
        $this->createNode();
        $this->zk->get($this->root, $watch = new EventLog());
        $this->recoverAfter();
        $heard = $this->session->events;

        $new = $this->sharing();
        self::assertSame($this->node, $new->create($this->node, 'new', null, ZooKeeper::EPHEMERAL));

        self::assertSame(ZooKeeper::EXPIRED_SESSION_STATE, $this->zk->getState());
        self::refused($this->write(...));
        self::refused(fn () => $this->zk->create("$this->root/another", '', null, ZooKeeper::EPHEMERAL));
        $new->set($this->root, 'changed');
        $this->recoverAfter();
        self::assertSame($heard, $this->session->events);
        self::assertSame([[ZooKeeper::SESSION_EVENT, ZooKeeper::EXPIRED_SESSION_STATE, '']], $watch->events);
        $this->zk->close();
        self::assertSame('new', $this->observer->get($this->node));
    }

    public function testOwnerThatHasMadeACallKeepsItsNode(): void
    {
        $this->createNode();
        $this->recoverAfter();
        $this->write();

        $this->assertIsOnlyARival($this->sharing());
    }

    public function testOwnerThatHasNotHeardKeepsItsNode(): void
    {
        $this->zk->close();
        $this->zk = $this->sharing();
        $this->createNode();
        $this->recoverAfter();

        $this->assertIsOnlyARival($this->sharing());
    }

    public function testObjectFromBeforeTheExpiryIsNoReplacement(): void
    {
        $other = $this->sharing();
        $this->createNode();
        $this->recoverAfter();

        $this->assertIsOnlyARival($other);
    }

    public function testObjectForAJobLeavesAnIdleDaemonItsNode(): void
    {
        $this->createNode();
        $this->recoverAfter();

        self::assertSame(['node'], $this->sharing()->getChildren($this->root));

        self::assertTrue($this->zk->set($this->node, 'still ours'));
    }

    public function testNewObjectIsNotMisledByTheNodeOfASessionThatTheServerStillHas(): void
    {
        $this->zk->close();
        $daemon = $this->php(<<<'PHP'
            $old = new ZooKeeper($host, function ($type, $state) use (&$expired) {
                $expired = $expired || $state === ZooKeeper::EXPIRED_SESSION_STATE;
            }, 1200);
            $old->create("$root/node", 'old', null, ZooKeeper::EPHEMERAL);
            say([$old->getSessionId(), bin2hex($old->getClientId()[1])]);
            while (!$expired) {
                ZooKeeper::wait(0.01);
            }
            say('expired');
            hear();
            $new = new ZooKeeper($host, null, 1200);
            say($new->exists("$root/node"));
            PHP, ['host' => $this->link->address]);
        [$old, $password] = $daemon->receive();
        $this->link->refuse();
        // As a new leader would, this gives the session more time than its client thinks it has.
        new Wire($this->server->address, $old, hex2bin($password));
        $daemon->receive();
        $this->link->heal();
        $isWatched = fn () => in_array([$this->node], array_diff_key($this->server->watches(), [$old => 0]));
        $this->eventually($isWatched, 'the new session to watch the old node');

        $this->link->resetCounts();
        $daemon->send(true);
        $this->eventually(fn () => $this->link->requests() > 0, 'the new object to meet the old node');
        $this->server->expire($old, hex2bin($password));

        self::assertFalse($daemon->receive());
    }

    private function assertIsOnlyARival(ZooKeeper $other): void
    {
        self::assertSame('ours', $other->get($this->node));
        $create = fn () => $other->create($this->node, 'ours', null, ZooKeeper::EPHEMERAL);
        self::thrown(ZookeeperNodeExistsException::class, $create);
        self::assertTrue($this->zk->set($this->node, 'still ours'));
    }
}
