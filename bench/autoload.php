<?php

// Loads the benchmark's classes, and the test harness that it stands on.

declare(strict_types=1);

require_once __DIR__ . '/../php-tests/Harness/autoload.php';

spl_autoload_register(static function (string $class): void {
    $file = strtr($class, ['ZkRs\\Bench\\Php\\' => '/peers/php/', 'ZkRs\\Bench\\' => '/src/', '\\' => '/']) . '.php';
    if (str_starts_with($class, 'ZkRs\\Bench\\') && is_file(__DIR__ . $file)) {
        require __DIR__ . $file;
    }
});
