<?php

declare(strict_types=1);

namespace ZkRs\Tests\Runtimes;

use ZkRs\Tests\Harness\Php;
use ZkRs\Tests\Harness\TestCase;

/** A script that loads the extension with dl(), so that the module and its globals end with the request. */
final class LateLoadingTest extends TestCase
{
    public function testScriptTakesALockAndEndsCleanly(): void
    {
        $script = $this->php(
            'dl($file); ($lock = new ZooKeeper\Lock(new ZooKeeper($host), $root))->acquire(); say($lock->isHeld());',
            ['file' => basename(Php::extension())],
            ini: ['extension_dir' => dirname(Php::extension()), 'display_startup_errors' => 0],
            extensions: [],
        );

        self::assertTrue($script->receive());
        $script->finish();
        self::assertSame([], $this->ephemerals());
    }
}
