<?php

// Starts PHPUnit again with the build under test loaded, and without any installed copy of it.

declare(strict_types=1);

use ZkRs\Tests\Harness\Php;

require_once __DIR__ . '/Harness/autoload.php';

if (get_cfg_var('tests.relaunched') === false) {
    $arguments = [...Php::options(['tests.relaunched' => 1, 'memory_limit' => -1]), ...$_SERVER['argv']];
    pcntl_exec(PHP_BINARY, $arguments);
    throw new RuntimeException('could not start ' . PHP_BINARY);
}
if (!extension_loaded('zookeeper')) {
    throw new RuntimeException(Php::extension() . ' did not load; was it built for this PHP?');
}
