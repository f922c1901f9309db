<?php

declare(strict_types=1);

namespace ZkRs\Tests\Security;

use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;
use ZooKeeper\Lock;
use ZookeeperAuthenticationException;
use ZookeeperBadVersionException;
use ZookeeperException;

/** Access control lists are written, read and enforced, and the `acl` option guards what recipes make. */
final class AclTest extends TestCase
{
    private const APP = 'app:secret';

    public function testListArrivesAndReturnsUnchanged(): void
    {
        $zk = $this->connect();
        $acl = [
            ['perms' => ZooKeeper::PERM_READ | ZooKeeper::PERM_ADMIN, 'scheme' => 'world', 'id' => 'anyone'],
            ['perms' => ZooKeeper::PERM_WRITE, 'scheme' => 'ip', 'id' => '127.0.0.0/8'],
            ...Acl::forPassword(self::APP),
        ];

        $guarded = $zk->create("$this->root/guarded", '', $acl);
        $open = $zk->create("$this->root/open", '');

        self::assertSame([$acl, $acl], [$this->observer->getAcl($guarded), $zk->getAcl($guarded)[1]]);
        self::assertSame(Acl::only('world', 'anyone'), $this->observer->getAcl($open));
    }

    public function testSetAclGoesByTheVersionOfTheList(): void
    {
        $zk = $this->connect();
        $acl = Acl::only('ip', '127.0.0.1');
        $zk->set($this->root, 'the data has a version of its own');

        self::thrown(ZookeeperBadVersionException::class, fn () => $zk->setAcl($this->root, 1, $acl));
        self::assertTrue($zk->setAcl($this->root, 0, $acl));

        self::assertSame([1, $acl], [$zk->getAcl($this->root)[0]['aversion'], $this->observer->getAcl($this->root)]);
    }

    public function testStrangerIsRefusedEveryCall(): void
    {
        $zk = $this->connect($this->server->address . $this->root, options: ['auth' => 'app:wrong']);
        $this->observer->create("$this->root/private", acl: Acl::forPassword(self::APP));
        $calls = [
            static fn () => $zk->get('/private'),
            static fn () => $zk->getChildren('/private'),
            static fn () => $zk->getAcl('/private'),
            static fn () => $zk->set('/private', ''),
            static fn () => $zk->setAcl('/private', -1, Acl::only('world', 'anyone')),
            static fn () => $zk->create('/private/child', ''),
            static fn () => $zk->transaction()->check('/')->set('/private', '')->commit(),
        ];

        foreach ($calls as $call) {
            $error = self::thrown(ZookeeperAuthenticationException::class, $call);
            self::assertSame(ZooKeeper::NOAUTH, $error->getCode());
        }
    }

    public function testCreatorAclGuardsWhatEnsurePathAndRecipesMake(): void
    {
        $zk = $this->connect("{$this->server->address}$this->root?auth=" . self::APP . '&acl=creator');
        $insider = $this->own(new Observer($this->server->address, self::APP));

        $zk->ensurePath('/a/b');
        (new Lock($zk, '/locks/job'))->acquire();
        $zk->create('/by-hand', '');

        [$holder] = $insider->getChildren("$this->root/locks/job");
        foreach (['/a', '/a/b', '/locks', '/locks/job', "/locks/job/$holder"] as $path) {
            self::assertSame(Acl::forPassword(self::APP), $insider->getAcl($this->root . $path), $path);
        }
        self::assertSame(Acl::only('world', 'anyone'), $insider->getAcl("$this->root/by-hand"));
    }

    public function testCredentialsAloneLeaveNodesOpen(): void
    {
        $this->connect(options: ['auth' => self::APP])->ensurePath("$this->root/a");

        self::assertSame(Acl::only('world', 'anyone'), $this->observer->getAcl("$this->root/a"));
    }

    public function testCreatorAclWithoutCredentialsThrowsUntilThereAreSome(): void
    {
        $zk = $this->connect($this->server->address . $this->root, options: ['acl' => 'creator']);

        $error = self::thrown(ZookeeperException::class, static fn () => $zk->ensurePath('/a'));
        $zk->addAuth('digest', self::APP);
        $zk->ensurePath('/a');

        self::assertMatchesRegularExpression('/^invalid acl: .*no credentials/', $error->getMessage());
        self::assertSame(Acl::forPassword(self::APP), $zk->getAcl('/a')[1]);
    }
}
