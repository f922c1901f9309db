<?php

declare(strict_types=1);

namespace ZkRs\Tests\Security;

use ZkRs\Tests\Harness\Ports;
use ZkRs\Tests\Harness\Proxy;
use ZkRs\Tests\Harness\TestCase;
use ZkRs\Tests\Protocol\SharesServers;
use ZooKeeper;
use ZookeeperConnectionException;

/** TLS and mutual TLS against real servers, and the cause that each failed handshake names. */
final class TlsTest extends TestCase
{
    use KeepsIdentity;
    use SharesServers;

    private static Authority $authority;
    /** @var array{tls_ca: string} */
    private static array $trust;

    public static function setUpBeforeClass(): void
    {
        self::$authority = new Authority('company');
        self::$trust = ['tls_ca' => Authority::save(self::$authority->certificate)];
    }

    public function testSessionSurvivesAReconnectAndAnExpiry(): void
    {
        $link = $this->linkTo(self::oneWay());
        $zk = $this->connect($link->address, options: self::$trust + ['auth' => 'app:secret']);

        $this->assertSurvivesReconnectAndExpiry($zk, $link, Acl::forPassword('app:secret'));
    }

    /** @dataProvider protocols */
    public function testClientCertificateIsAnIdentityThroughAReconnectAndAnExpiry(string $protocol): void
    {
        $link = $this->linkTo(self::mutual($protocol));
        $zk = $this->connect($link->address, options: self::presenting(self::$authority->issue('app')));

        $this->assertSurvivesReconnectAndExpiry($zk, $link, Acl::only('x509', 'CN=app'));
    }

    public static function protocols(): array
    {
        return ['1.2' => ['TLSv1.2'], '1.3' => ['TLSv1.3']];
    }

    public function testValueOfManyRecordsGoesThroughWhole(): void
    {
        $this->useServer(self::oneWay()->plain);
        $zk = $this->connect(self::oneWay()->address . '?tls_ca=' . self::$trust['tls_ca']);
        $value = random_bytes(1_000_000);

        $zk->set($this->root, $value);

        self::assertTrue($zk->get($this->root) === $value && $this->observer->get($this->root) === $value);
    }

    public function testSystemRootsServeWithoutACaFile(): void
    {
        $child = $this->php(
            'say((new ZooKeeper("$host?tls=1"))->getChildren("/zookeeper"));',
            ['host' => self::oneWay()->address],
            env: ['SSL_CERT_FILE' => self::$trust['tls_ca']],
        );

        self::assertContains('config', $child->receive());
    }

    public function testObjectsWithDifferentCertificatesShareNoSession(): void
    {
        foreach (['billing', 'shop'] as $name) {
            $options = self::presenting(self::$authority->issue($name)) + ['persistent' => 1];
            $identities = $this->connect(self::mutual('TLSv1.3')->address, options: $options)->whoAmI();

            self::assertSame("CN=$name", array_column($identities, 'id', 'scheme')['x509']);
        }
    }

    public function testRenewedCertificateEndsTheOutageThatTheExpiredOneCaused(): void
    {
        $file = Authority::save(...self::$authority->issue('app', expired: true));
        $options = self::$trust + ['tls_cert' => $file, 'connect_timeout' => 300];
        $zk = $this->connect(self::mutual('TLSv1.3')->address, options: $options);
        self::thrown(ZookeeperConnectionException::class, static fn () => $zk->exists('/'));

        file_put_contents($file, self::$authority->issue('app'));

        $this->eventually($zk->isConnected(...), 'a connection with the renewed certificate');
    }

    public function testUnknownIssuerIsNamed(): void
    {
        $options = ['tls_ca' => Authority::save((new Authority('stranger'))->certificate)];

        $this->assertHandshakeFails('unknown issuer', self::oneWay()->address, $options);
    }

    public function testIssuerThatOnlyHasTheRightNameIsRefused(): void
    {
        $options = ['tls_ca' => Authority::save((new Authority('company'))->certificate)];

        $this->assertHandshakeFails('unknown issuer', self::oneWay()->address, $options);
    }

    public function testWrongHostIsNamed(): void
    {
        $elsewhere = $this->own(new Proxy(self::oneWay()->address, raw: true, listen: '127.0.0.2:' . Ports::free()));

        $this->assertHandshakeFails('wrong host: it is not valid for 127.0.0.2', $elsewhere->address, self::$trust);
    }

    public function testExpiredServerCertificateIsNamed(): void
    {
        $server = $this->own(new TlsServer(self::$authority, mutual: false, expired: true));

        $this->assertHandshakeFails('certificate has expired', $server->address, self::$trust);
    }

    public function testPlainPortIsNamed(): void
    {
        $this->assertHandshakeFails('may not speak TLS', $this->server->address, self::$trust);
        $this->assertHandshakeFails('may not speak TLS', self::oneWay()->plain->address, self::$trust);
    }

    public function testPlainClientIsToldOfTls(): void
    {
        $this->assertHandshakeFails('tls', self::oneWay()->address, []);
    }

    /** @dataProvider protocols */
    public function testMissingForeignOrExpiredClientCertificateIsNamed(string $protocol): void
    {
        $address = self::mutual($protocol)->address;
        $foreign = self::presenting((new Authority('stranger'))->issue('app'));
        $expired = self::presenting(self::$authority->issue('app', expired: true));

        $this->assertHandshakeFails('wants a client certificate', $address, self::$trust);
        $this->assertHandshakeFails('refused our client certificate', $address, $foreign);
        $this->assertHandshakeFails('refused our client certificate', $address, $expired);
    }

    /** @param array<string, string> $options */
    private function assertHandshakeFails(string $cause, string $address, array $options): void
    {
        $zk = new ZooKeeper($address, options: $options + ['persistent' => 0, 'connect_timeout' => 1]);

        // A busy server's verdict can come later than the call's.
        $message = $this->eventually(static function () use ($zk): string|false {
            $message = self::thrown(ZookeeperConnectionException::class, fn () => $zk->exists('/'))->getMessage();
            return str_contains($message, 'no answer') ? false : $message;
        }, 'the verdict on the handshake');

        self::assertStringContainsString($address, $message);
        self::assertStringContainsStringIgnoringCase($cause, $message);
    }

    private function linkTo(TlsServer $server): Proxy
    {
        $this->useServer($server->plain);
        return $this->own(new Proxy($server->address, raw: true));
    }

    /**
     * @param array{key: string, certificate: string} $client
     * @return array<string, string>
     */
    private static function presenting(array $client): array
    {
        return self::$trust
            + ['tls_cert' => Authority::save($client['certificate']), 'tls_key' => Authority::save($client['key'])];
    }

    private static function oneWay(): TlsServer
    {
        return self::shared('one way', static fn () => new TlsServer(self::$authority, mutual: false));
    }

    private static function mutual(string $protocol): TlsServer
    {
        return self::shared($protocol, static fn () => new TlsServer(self::$authority, true, $protocol));
    }
}
