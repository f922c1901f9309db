<?php

declare(strict_types=1);

namespace ZkRs\Tests\Operations;

use ZkRs\Tests\Harness\Php;
use ZkRs\Tests\Harness\Process;
use ZkRs\Tests\Harness\Reaper;
use ZkRs\Tests\Harness\TestCase;

/** Settings in a real php.ini, as people save them. */
final class IniFileTest extends TestCase
{
    private const TIMEOUT = '$zk = new ZooKeeper($host); $zk->get($root); echo ZooKeeper::stats()[0]["timeout"];';

    /** @dataProvider timeouts */
    public function testTimeoutReachesTheServer(string $ini): void
    {
        self::assertSame(['4000', ''], $this->runWith($ini, self::TIMEOUT));
    }

    public static function timeouts(): array
    {
        return [
            'plain' => ['zookeeper.recv_timeout=4000'],
            'spaces and a comment' => ["  zookeeper.recv_timeout \t=  4000  ; four seconds\n"],
            'double quotes' => ["zookeeper.recv_timeout = \" 4000 \"\n"],
            'single quotes' => ["zookeeper.recv_timeout = '4000'\n"],
            'Windows' => ["\u{feff}[zookeeper]\r\nzookeeper.recv_timeout = 4000\r\n"],
        ];
    }

    /** @dataProvider levels */
    public function testLevelIsReadInAnyLetterCase(string $value, bool $logsDebug): void
    {
        [, $log] = $this->runWith("zookeeper.log_level = $value\r\n", self::TIMEOUT);
        self::assertMatchesRegularExpression($logsDebug ? '/\A(zk_rs (debug|info): .*\n)+\z/' : '/\A\z/', $log);
    }

    public static function levels(): array
    {
        return [['DEBUG', true], ['"Debug "', true], ['4', true], ['Off', false], ['"OFF"', false], ['Warning', false]];
    }

    /** @dataProvider switches */
    public function testSessionLockFollowsItsSwitch(string $value, bool $locks): void
    {
        $code = 'ini_set("session.save_handler", "zookeeper"); session_save_path("$host$root"); session_start();
            echo array_sum(array_column(ZooKeeper::stats(), "ephemerals"));';
        self::assertSame([$locks ? '1' : '0', ''], $this->runWith("zookeeper.session_lock = $value\r\n", $code));
    }

    public static function switches(): array
    {
        return [['On', true], ['"TRUE"', true], ['Off', false], ['"off"', false], ['"No"', false]];
    }

    /** @dataProvider sizes */
    public function testCacheSizeDecidesWhetherAValueIsKept(string $value, bool $fits): void
    {
        $this->observer->create("$this->root/big", str_repeat('x', 100_000));
        $code = '$cache = new ZooKeeper\Cache(new ZooKeeper($host), $root); $cache->get("$root/big");
            $before = ZooKeeper::stats()[0]["requests"]; $cache->get("$root/big");
            echo ZooKeeper::stats()[0]["requests"] === $before ? "kept" : "read again";';
        self::assertSame([$fits ? 'kept' : 'read again', ''], $this->runWith("zookeeper.cache_size = $value\n", $code));
    }

    public static function sizes(): array
    {
        return [['1m', true], ['"1 MiB"', true], ['1G', true], ['64K', false], ['64 kB', false], ['65536', false]];
    }

    /** @dataProvider mistakes */
    public function testMistakeIsNamedAndIgnored(string $name, string $value, string $hint, string $default): void
    {
        [$output, $log] = $this->runWith("$name = $value\r\n", "echo ini_get('$name');");
        self::assertSame($default, $output);
        self::assertMatchesRegularExpression("/$name must be .*$hint.*, not \"$value\"/", $log);
    }

    public static function mistakes(): array
    {
        return [
            ['zookeeper.recv_timeout', '10s', 'milliseconds', '10000'],
            ['zookeeper.log_level', 'verbose', 'info or debug', 'warn'],
            ['zookeeper.cache_size', '1.5G', '64M', '64M'],
            ['zookeeper.max_idle', '-1', 'sessions', '16'],
            ['zookeeper.session_lock', 'enabled', 'on or off', '1'],
        ];
    }

    /** @return array{string, string} The output and the log. */
    private function runWith(string $ini, string $code): array
    {
        file_put_contents($file = Reaper::scratchFolder('ini') . '/php.ini', $ini);
        $script = Php::script($code, ['host' => $this->server->address, 'root' => $this->root]);
        $options = array_diff(Php::options(), ['-n']);
        $noOtherFiles = ['PHP_INI_SCAN_DIR' => '/dev/null'];
        $php = $this->own(new Process([PHP_BINARY, '-c', $file, ...$options, $script], $noOtherFiles));
        return [$php->finish(), $php->stderr()];
    }
}
