<?php

// A Laravel application with the zookeeper cache driver. It needs $host, $root and $folder, and runs
// each line of code that it hears, with the facades at hand.

declare(strict_types=1);

use Illuminate\Foundation\Application;
use Illuminate\Support\Facades\Facade;

require_once 'Illuminate/autoload.php';
require_once __DIR__ . '/autoload.php';

$app = new Application($folder);
$app->instance('config', new Illuminate\Config\Repository(['app' => ['timezone' => 'UTC'], 'cache' => [
    'default' => 'zookeeper',
    'stores' => [
        'file' => ['driver' => 'file', 'path' => "$folder/cache"],
        'zookeeper' => ['driver' => 'zookeeper', 'servers' => $host, 'store' => 'file', 'root' => $root],
        'unfinished' => ['driver' => 'zookeeper', 'store' => 'file'],
    ],
]]));
Facade::setFacadeApplication($app);
$manifest = json_decode(file_get_contents(__DIR__ . '/../../frameworks/composer.json'), true);
array_map($app->register(...), [
    Illuminate\Filesystem\FilesystemServiceProvider::class,
    Illuminate\Cache\CacheServiceProvider::class,
    ...$manifest['extra']['laravel']['providers'],
]);
$app->boot();
class_alias(Illuminate\Support\Facades\Cache::class, 'Cache');
$schedule = new Illuminate\Console\Scheduling\Schedule();

while (($code = hear()) !== null) {
    try {
        say(eval("return $code;"));
    } catch (Exception $thrown) {
        say([$thrown::class => $thrown->getMessage()]);
    }
}
