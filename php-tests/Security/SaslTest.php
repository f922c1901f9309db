<?php

declare(strict_types=1);

namespace ZkRs\Tests\Security;

use ZkRs\Tests\Core\EventLog;
use ZkRs\Tests\Harness\Reaper;
use ZkRs\Tests\Harness\Server;
use ZkRs\Tests\Harness\TestCase;
use ZkRs\Tests\Protocol\SharesServers;
use ZooKeeper;
use ZookeeperAuthenticationException;

/** SASL DIGEST-MD5, against servers that offer it, demand it, or have never heard of it. */
final class SaslTest extends TestCase
{
    use KeepsIdentity;
    use SharesServers;

    private const LOGIN = ['sasl_user' => 'app', 'sasl_password' => 's3cret'];

    public function testLoginSurvivesAReconnectAndAnExpiry(): void
    {
        $link = $this->proxy();
        $zk = $this->connect($link->address, options: self::LOGIN);

        $this->assertSurvivesReconnectAndExpiry($zk, $link, Acl::only('sasl', 'app'));
    }

    public function testLoginIsNotSharedWithAnotherObject(): void
    {
        $insider = $this->connect("{$this->server->address}?sasl_user=app&sasl_password=s3cret&acl=creator", options: [
            'persistent' => 1,
        ]);
        $stranger = $this->connect(options: ['persistent' => 1]);

        $insider->ensurePath("$this->root/private");

        self::assertSame(Acl::only('sasl', 'app'), $insider->getAcl("$this->root/private")[1]);
        self::thrown(ZookeeperAuthenticationException::class, fn () => $stranger->get("$this->root/private"));
    }

    public function testServerThatDemandsALoginServesOneAndDigestCredentialsWithIt(): void
    {
        $zk = $this->connect(self::saslServer(required: true)->address, options: self::LOGIN + ['auth' => 'ops:x']);

        self::assertContains(['scheme' => 'sasl', 'id' => 'app'], $zk->whoAmI());
        self::assertContains(['scheme' => 'digest', 'id' => 'ops'], $zk->whoAmI());
    }

    /**
     * @testWith [false, "app", "wr0ng"]
     *           [true, "app", "wr0ng"]
     *           [true, "nobody", "an0ther"]
     */
    public function testWrongLoginIsRefusedWithoutQuotingThePassword(bool $required, string $user, string $word): void
    {
        $login = ['sasl_user' => $user, 'sasl_password' => $word];
        $zk = $this->connect(self::saslServer($required)->address, $log = new EventLog(), options: $login);

        $error = self::thrown(ZookeeperAuthenticationException::class, static fn () => $zk->exists('/'));

        self::assertSame(ZooKeeper::AUTHFAILED, $error->getCode());
        self::assertMatchesRegularExpression('/SASL.*password/', $error->getMessage());
        self::assertStringNotContainsString($word, $error->getMessage());
        $log->awaitState(ZooKeeper::AUTH_FAILED_STATE);
        self::assertNotContains(ZooKeeper::CONNECTED_STATE, $log->states());
    }

    public function testMissingLoginIsNamed(): void
    {
        $zk = $this->connect(self::saslServer(required: true)->address);

        $error = self::thrown(ZookeeperAuthenticationException::class, static fn () => $zk->exists('/'));

        self::assertMatchesRegularExpression('/sasl/i', $error->getMessage());
    }

    public function testServerWithoutSaslIsNotUsedAnonymously(): void
    {
        $zk = $this->connect(Server::shared()->address, options: self::LOGIN);

        $error = self::thrown(ZookeeperAuthenticationException::class, static fn () => $zk->exists('/'));

        self::assertStringContainsString('SASL', $error->getMessage());
    }

    /** The harness has no login, so it watches the server that does not demand one. */
    protected function defaultServer(): Server
    {
        return self::saslServer(required: false);
    }

    private static function saslServer(bool $required): Server
    {
        return self::shared($required ? 'required' : 'offered', static function () use ($required): Server {
            $users = Reaper::scratchFolder('jaas') . '/users';
            $module = 'org.apache.zookeeper.server.auth.DigestLoginModule';
            file_put_contents($users, "Server { $module required user_app=\"s3cret\"; };");
            return (new Server([
                'authProvider.1' => 'org.apache.zookeeper.server.auth.SASLAuthenticationProvider',
                'sessionRequireClientSASLAuth' => $required,
            ], ["-Djava.security.auth.login.config=$users"]))->start();
        });
    }
}
