<?php

declare(strict_types=1);

namespace ZkRs\Tests\Interop;

use ZkRs\Tests\Harness\Observer;
use ZooKeeper\Lock;

/** PHP beside Python's kazoo. */
final class KazooTest extends PeerTestCase
{
    protected static function command(): array
    {
        // Debian's packages are for Debian's Python, whichever comes first in PATH.
        return ['/usr/bin/python3', '-B', __DIR__ . '/peers/kazoo_peer.py'];
    }

    public static function orderedConflicts(): array
    {
        // Before version 2.9, kazoo's reader also waits for later writers, kazoo's own among them.
        return array_diff_key(parent::orderedConflicts(), ['our writer, their reader' => true]);
    }

    public function testKazoosHolderIsAmongTheContenders(): void
    {
        $this->ask('acquire', 'lock', self::LONG);

        self::assertSame(['kazoo'], (new Lock($this->connect(), $this->path))->contenders());
    }

    public function testHolderThatQueuedBehindCuratorExcludesKazooToo(): void
    {
        $this->observer->ensurePath($this->path);
        $curator = "$this->path/_c_6f1c0a52-3b7e-4d19-9a64-0c5d2e8f7b31-lock-";
        $curator = $this->observer->create($curator, flags: Observer::EPHEMERAL | Observer::SEQUENCE);
        $php = $this->participant('$lock = new ZooKeeper\Lock($zk, $path, "php")')->begin('$lock->tryAcquire(600)');
        $this->eventually($php->watches(...), 'PHP to wait');
        $this->observer->delete($curator);
        self::assertTrue($php->result());

        self::assertFalse($this->ask('acquire', 'lock', '100'));
        self::assertSame(['php'], $this->ask('list', 'lock'));
    }

    public function testKazooFindsOurParentAgainAfterOurScriptHasEnded(): void
    {
        $php = $this->participant('(new ZooKeeper\Lock($zk, $path))->run(fn () => null)');
        $this->ask('acquire', 'lock', self::LONG);
        $this->ask('release', 'lock');

        $php->process->finish();

        self::assertTrue($this->ask('acquire', 'lock', self::LONG));
    }
}
