<?php

declare(strict_types=1);

namespace ZkRs\Tests\Interop;

use ZooKeeper\Lock;

/** PHP beside Python's kazoo. */
final class KazooTest extends PeerTestCase
{
    protected static function command(): array
    {
        // Debian's packages are for Debian's Python, whichever comes first in PATH.
        return ['/usr/bin/python3', '-B', __DIR__ . '/peers/kazoo_peer.py'];
    }

    public function testKazoosHolderIsAmongTheContenders(): void
    {
        $this->ask('acquire', 'lock', self::LONG);

        self::assertSame(['kazoo'], (new Lock($this->connect(), $this->path))->contenders());
    }
}
