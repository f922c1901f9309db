<?php

declare(strict_types=1);

namespace ZkRs\Tests\Pecl;

use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;
use ZookeeperConnectionException;

/** Programs extend the class, override its methods, add their own and skip its constructor. */
final class SubclassTest extends TestCase
{
    public function testSubclassThatSkipsTheConstructorConnectsLater(): void
    {
        $zk = new class ('mine') extends ZooKeeper {
            public array $notes = ['default'];

            public function __construct(public string $name)
            {
            }
        };

        $error = self::thrown(ZookeeperConnectionException::class, fn () => $zk->get($this->root));
        $zk->connect($this->server->address);
        $this->afterwards($zk->close(...));
        $zk->set($this->root, $zk->name);

        self::assertSame([5998, 'Zookeeper->connect() was not called'], [$error->getCode(), $error->getMessage()]);
        self::assertSame('mine', $this->observer->get($this->root));
        self::assertSame(['default'], $zk->notes);
    }

    public function testOverridesWithPeclsSignaturesLoadWithoutANotice(): void
    {
        $child = $this->php(<<<'PHP'
            class Prefixed extends Zookeeper
            {
                public function create($path, $value = null, array $acl = [], $flags = 0)
                {
                    return parent::create($path, "<$value>", $acl ?: null, $flags);
                }

                public function get($path, $watcher_cb = null, &$stat_info = null, $max_size = 0)
                {
                    return strtoupper(parent::get($path, $watcher_cb, $stat_info, $max_size));
                }

                public function connect($host, $watcher_cb = null, $recv_timeout = 10000)
                {
                    parent::connect($host, $watcher_cb, $recv_timeout);
                }
            }
            $zk = new Prefixed();
            $zk->connect($host . $root);
            $zk->create('/a', 'x');
            say([$zk->get('/a', null, $stat), $stat['dataLength']]);
            PHP);

        self::assertSame(['<X>', 3], $child->receive());
        self::assertSame('', $child->finish() . $child->stderr());
    }

    public function testOwnUntypedMethodWithAnAddedNameStillLoads(): void
    {
        $child = $this->php(<<<'PHP'
            class Older extends Zookeeper
            {
                public function isConnected()
                {
                    return 'my own';
                }
            }
            say((new Older($host))->isConnected());
            PHP);

        self::assertSame('my own', $child->receive());
    }

    public function testPrivateMethodServesAsACallback(): void
    {
        $zk = new class ($this->server->address) extends ZooKeeper {
            public array $heard = [];

            public function follow(string $path): void
            {
                $this->get($path, [$this, 'changed']);
            }

            private function changed($type, $state, $path): void
            {
                $this->heard[] = $this->get($path, [$this, 'changed']);
            }
        };
        $this->afterwards($zk->close(...));

        $zk->follow($this->root);
        $this->observer->set($this->root, 'news');

        $this->eventuallySame(['news'], static fn (): array => $zk->heard);
    }

    public function testDestructorOfASubclassCanStillMakeCalls(): void
    {
        $this->php(<<<'PHP'
            class Polite extends Zookeeper
            {
                public function __destruct()
                {
                    $this->set('/', 'goodbye');
                    $this->close();
                }
            }
            $zk = new Polite($host . $root);
            PHP)->finish();

        self::assertSame('goodbye', $this->observer->get($this->root));
    }

    public function testPhpUnitCanMockTheClass(): void
    {
        $mock = $this->createMock(ZooKeeper::class);
        $mock->method('get')->willReturn('canned');

        self::assertSame('canned', $mock->get('/anything'));
    }
}
