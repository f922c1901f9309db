<?php

declare(strict_types=1);

namespace ZkRs\Tests\Harness;

use RuntimeException;

/**
 * Hands out free loopback ports. They lie below the kernel's ephemeral range and in a block that
 * this process has claimed, so nothing takes the port of a server while it restarts.
 */
final class Ports
{
    private const FIRST = 12_000;
    private const BLOCK = 500;
    private const BLOCKS = 40;

    /** @var resource|false An abstract socket: a claim that the kernel drops when we end. */
    private static $claim = false;
    private static int $base = 0;
    private static int $next = 0;

    public static function free(): int
    {
        for ($block = 0; !self::$claim && $block < self::BLOCKS; $block++) {
            self::$base = self::FIRST + $block * self::BLOCK;
            self::$claim = @stream_socket_server("unix://\0zk_rs-ports-" . self::$base);
        }
        for ($tries = 0; self::$claim && $tries < self::BLOCK; $tries++) {
            $port = self::$base + self::$next++ % self::BLOCK;
            if (@stream_socket_server("tcp://127.0.0.1:$port")) {
                return $port;
            }
        }
        throw new RuntimeException('no free port on 127.0.0.1');
    }
}
