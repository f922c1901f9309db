<?php

declare(strict_types=1);

namespace ZkRs\Tests\Protocol;

use Closure;
use ZkRs\Tests\Harness\Stoppable;

/** Lets the tests of one class share servers with special settings, since each costs a JVM's start. */
trait SharesServers
{
    /** @var array<string, Stoppable> */
    private static array $sharedServers = [];

    /** @afterClass */
    public static function stopSharedServers(): void
    {
        while ($server = array_pop(self::$sharedServers)) {
            $server->stop();
        }
    }

    /**
     * @template T of Stoppable
     * @param Closure(): T $start Runs if no earlier test of the class has asked for this name.
     * @return T
     */
    private static function shared(string $name, Closure $start): Stoppable
    {
        return self::$sharedServers[$name] ??= $start();
    }
}
