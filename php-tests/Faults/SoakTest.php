<?php

declare(strict_types=1);

namespace ZkRs\Tests\Faults;

use ZkRs\Tests\Harness\TestCase;

/** A small `make soak`. */
final class SoakTest extends TestCase
{
    public function testDaemonStaysFlatThroughOperationsAndExpiries(): void
    {
        $soak = new Soak($this->server, $this->root, operations: 5_000, expiries: 8);

        self::assertSame([], $soak->drifts());
        self::assertSame(8, $soak->work['expiries']);
        self::assertGreaterThanOrEqual(5_000, $soak->work['operations']);
    }
}
