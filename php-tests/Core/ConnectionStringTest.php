<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use ZkRs\Tests\Harness\Ports;
use ZkRs\Tests\Harness\Proxy;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;
use ZookeeperException;

/** What people type for the servers, and what they are told when it is wrong. */
final class ConnectionStringTest extends TestCase
{
    /** @dataProvider acceptedForms */
    public function testFormIsAcceptedAsTyped(string $form): void
    {
        $this->observer->set($this->root, 'here');

        $zk = $this->connect(strtr($form, ['PORT' => $this->server->port, 'DEAD' => Ports::free()]));

        self::assertSame('here', $zk->get($this->root));
    }

    public static function acceptedForms(): array
    {
        return [
            'a name' => ['localhost:PORT'],
            'an IPv6 entry' => ['[::1]:DEAD,127.0.0.1:PORT'],
            'spaces' => ['  127.0.0.1:PORT , localhost:PORT '],
            'a trailing comma' => ['127.0.0.1:PORT,'],
            'a trailing slash' => ['127.0.0.1:PORT/'],
            'a trailing newline' => ["127.0.0.1:PORT\n"],
            'a scheme' => ['zookeeper://127.0.0.1:PORT,localhost:PORT'],
            'a scheme on every entry, in capitals' => ['ZK://127.0.0.1:PORT,ZooKeeper://localhost:PORT'],
            'options' => ['zk://127.0.0.1:PORT/?connect_timeout=20000&max_packet=2000'],
        ];
    }

    public function testHostWithoutAPortMeans2181(): void
    {
        // An address of our own, since localhost:2181 may be somebody's real server.
        $host = sprintf('127.%d.%d.%d', random_int(1, 254), random_int(1, 254), random_int(1, 254));
        $proxy = $this->own(new Proxy($this->server->address, listen: "$host:2181"));

        $zk = $this->connect($host);

        self::assertSame([$zk->getSessionId()], $proxy->sessions());
    }

    public function testChrootAppliesToPathsResultsAndEvents(): void
    {
        $zk = $this->connect($this->server->address . $this->root);
        $zk->exists('/node', $log = new EventLog());

        self::assertSame('/node', $zk->create('/node', 'inside'));

        self::assertSame('inside', $this->observer->get("$this->root/node"));
        $log->awaitEvent(ZooKeeper::CREATED_EVENT, '/node');
    }

    /** @dataProvider refusedForms */
    public function testRefusalNamesTheOffendingPart(string $form, array $options, string $part): void
    {
        $host = strtr($form, ['PORT' => $this->server->port]);

        $error = self::thrown(ZookeeperException::class, fn () => $this->connect($host, options: $options));

        self::assertSame(ZooKeeper::BADARGUMENTS, $error->getCode());
        self::assertStringContainsString($part, $error->getMessage());
        self::assertStringNotContainsString('hunter2', $error->getMessage());
    }

    public static function refusedForms(): array
    {
        return [
            'a port out of range' => ['127.0.0.1:99999', [], '99999'],
            'another scheme' => ['redis://127.0.0.1:PORT', [], 'redis'],
            'a bad chroot' => ['127.0.0.1:PORT/a//b', [], 'chroot'],
            'an unknown option' => ['127.0.0.1:PORT?conect_timeout=5', [], 'conect_timeout'],
            'an unknown option in the array' => ['127.0.0.1:PORT', ['persistant' => 0], 'persistant'],
            'a bad value' => ['127.0.0.1:PORT', ['connect_timeout' => 'soon'], 'connect_timeout'],
            'a fault beside a password' => ['127.0.0.1:99999?auth=app:hunter2', [], '99999'],
            'a password in the wrong place' => ['zk://app:hunter2@127.0.0.1:PORT', [], 'auth'],
        ];
    }
}
