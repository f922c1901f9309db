<?php

declare(strict_types=1);

namespace ZkRs\Tests\Faults;

use Closure;
use ZkRs\Tests\Harness\FpmPool;
use ZkRs\Tests\Harness\Reaper;

/** Starts a pool under another command, by having PHP_FPM name a script that does so. */
final class FpmUnder
{
    /**
     * @param list<string> $wrapper
     * @param Closure(): FpmPool $start
     */
    public static function command(array $wrapper, Closure $start): FpmPool
    {
        $usual = new FpmPool(extensions: []);
        $command = array_map('escapeshellarg', [...$wrapper, readlink("/proc/{$usual->master->pid}/exe")]);
        $usual->stop();
        $script = Reaper::scratchFolder('fpm') . '/php-fpm';
        file_put_contents($script, "#!/bin/sh\nexec " . implode(' ', $command) . ' "$@"');
        chmod($script, 0o700);
        $before = getenv('PHP_FPM');
        putenv("PHP_FPM=$script");
        try {
            return $start();
        } finally {
            putenv("PHP_FPM=$before");
        }
    }
}
