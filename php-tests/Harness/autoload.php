<?php

// Loads ZkRs\Tests\* from php-tests/. Scripts that run without PHPUnit require this file.

declare(strict_types=1);

spl_autoload_register(static function (string $class): void {
    $prefix = 'ZkRs\\Tests\\';
    $file = dirname(__DIR__) . '/' . strtr(substr($class, strlen($prefix)), '\\', '/') . '.php';
    if (str_starts_with($class, $prefix) && is_file($file)) {
        require $file;
    }
});
