<?php

// Starts PHPUnit again with the build under test loaded, and without any installed copy of it.

declare(strict_types=1);

use ZkRs\Tests\Harness\Php;

require_once __DIR__ . '/Harness/autoload.php';

if (get_cfg_var('tests.relaunched') === false) {
    // Tests cause outages on purpose. Those about the log read a child's.
    $ini = ['tests.relaunched' => 1, 'memory_limit' => -1, 'zookeeper.log_level' => 'error'];
    pcntl_exec(PHP_BINARY, [...Php::options($ini), ...$_SERVER['argv']]);
    throw new RuntimeException('could not start ' . PHP_BINARY);
}
if (!extension_loaded('zookeeper')) {
    throw new RuntimeException(Php::extension() . ' did not load; was it built for this PHP?');
}
