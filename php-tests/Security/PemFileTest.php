<?php

declare(strict_types=1);

namespace ZkRs\Tests\Security;

use Closure;
use ZkRs\Tests\Harness\TestCase;
use ZkRs\Tests\Protocol\SharesServers;
use ZooKeeper;
use ZookeeperException;

/** PEM files as people save them work against a real server, or get a message that names the cause. */
final class PemFileTest extends TestCase
{
    use SharesServers;

    private static Authority $authority;
    /** @var array<string, string> PEM texts by name. */
    private static array $pem;

    public static function setUpBeforeClass(): void
    {
        self::$authority = new Authority('company');
        $department = new Authority('department', self::$authority);
        $rsa = self::$authority->issue('app', kind: Authority::RSA);
        $ec = $department->issue('app');
        $convert = static fn (string $key, string ...$how): string
            => Authority::openssl('pkey', '-in', Authority::save($key), ...$how);
        self::$pem = [
            'ca' => self::$authority->certificate,
            'stranger' => (new Authority('stranger'))->certificate,
            'rsa' => $rsa['certificate'],
            'pkcs8' => $rsa['key'],
            'pkcs1' => $convert($rsa['key'], '-traditional'),
            'encrypted' => $convert($rsa['key'], '-aes128', '-passout', 'pass:secret'),
            'der' => $convert($rsa['key'], '-outform', 'der'),
            'intermediate' => $department->certificate,
            'ec' => $ec['certificate'],
            'sec1' => $convert($ec['key'], '-traditional'),
        ];
    }

    /**
     * @dataProvider usableFiles
     * @param array<string, list<string>> $files
     */
    public function testFilesAreAcceptedAsSaved(array $files, ?Closure $edit = null): void
    {
        $server = self::shared('mutual', static fn () => new TlsServer(self::$authority, mutual: true));

        $zk = $this->connect($server->address, options: self::options($files, $edit));

        self::assertContains(['scheme' => 'x509', 'id' => 'CN=app'], $zk->whoAmI());
    }

    public static function usableFiles(): array
    {
        $separate = ['tls_cert' => ['rsa'], 'tls_key' => ['pkcs8']];
        return [
            'PKCS#8' => [$separate],
            'PKCS#1' => [['tls_cert' => ['rsa'], 'tls_key' => ['pkcs1']]],
            'SEC1 with a chain' => [['tls_cert' => ['ec', 'intermediate'], 'tls_key' => ['sec1']]],
            'key, then chain, in one file' => [['tls_cert' => ['sec1', 'ec', 'intermediate', 'ca']]],
            'issuer first and key last' => [['tls_cert' => ['intermediate', 'ec', 'sec1']]],
            'a bundle of authorities' => [['tls_ca' => ['stranger', 'ca']] + $separate],
            'CRLF' => [$separate, static fn (string $text): string => str_replace("\n", "\r\n", $text)],
            'a byte order mark' => [$separate, static fn (string $text): string => "\u{feff}$text"],
            'indented' => [$separate, static fn (string $text): string => preg_replace('/^/m', '    ', $text)],
            'notes around' => [$separate, static fn (string $text): string => "Bag Attributes\n  x: 1\n$text# end"],
            'joined without line ends' => [['tls_cert' => ['pkcs1', 'rsa']], rtrim(...)],
            'pasted from JSON' => [$separate, static fn (string $text): string => str_replace("\n", '\n', $text)],
        ];
    }

    /**
     * @dataProvider unusableFiles
     * @param array<string, list<string>> $files
     */
    public function testUnusableFileIsNamedWithTheCause(string $message, array $files, ?Closure $edit = null): void
    {
        $this->assertRefused($message, self::options($files, $edit));
    }

    public static function unusableFiles(): array
    {
        return [
            ['/tls_key .*encrypted/', ['tls_cert' => ['rsa'], 'tls_key' => ['encrypted']]],
            ['/tls_key .*is DER, not PEM/', ['tls_cert' => ['rsa'], 'tls_key' => ['der']]],
            ['/tls_key .*does not match/', ['tls_cert' => ['rsa'], 'tls_key' => ['sec1']]],
            ['/tls_cert .*no certificate/', ['tls_cert' => ['pkcs8'], 'tls_key' => ['rsa']]],
            ['/tls_cert .*no private key/', ['tls_cert' => ['rsa']]],
            ['/tls_key needs tls_cert/', ['tls_key' => ['pkcs8']]],
            ['/tls_ca .*is empty/', ['tls_ca' => []]],
            ['/tls_ca .*cut short/', [], static fn (string $text): string => substr($text, 0, 200)],
        ];
    }

    public function testValueThatNamesNoFileIsRefusedWithoutQuotingAKey(): void
    {
        $folder = dirname(Authority::save());

        $this->assertRefused('/missing\.pem.* cannot be read/', ['tls_ca' => "$folder/missing.pem"]);
        $this->assertRefused('/is a directory/', ['tls_ca' => $folder]);
        $this->assertRefused('/name of a PEM file, not its content/', ['tls_cert' => self::$pem['pkcs8']]);
    }

    /** @param array<string, string> $options */
    private function assertRefused(string $message, array $options): void
    {
        $error = self::thrown(ZookeeperException::class, fn () => $this->connect(options: $options));

        self::assertSame(ZooKeeper::BADARGUMENTS, $error->getCode());
        self::assertMatchesRegularExpression($message, $error->getMessage());
        self::assertStringNotContainsString(explode("\n", self::$pem['pkcs8'])[5], $error->getMessage());
    }

    /**
     * @param array<string, list<string>> $files By option, the names of the texts that its file holds.
     * @return array<string, string>
     */
    private static function options(array $files, ?Closure $edit): array
    {
        $text = static fn (string $name): string => ($edit ?? strval(...))(self::$pem[$name]);
        $save = static fn (array $names): string => Authority::save(...array_map($text, $names));
        return array_map($save, $files + ['tls_ca' => ['ca']]);
    }
}
