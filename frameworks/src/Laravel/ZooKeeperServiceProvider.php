<?php

declare(strict_types=1);

namespace ZkRs\Frameworks\Laravel;

use Illuminate\Cache\CacheManager;
use Illuminate\Console\Scheduling\EventMutex;
use Illuminate\Contracts\Container\Container;
use Illuminate\Contracts\Events\Dispatcher;
use Illuminate\Support\ServiceProvider;
use InvalidArgumentException;
use ZooKeeper;

/** Adds the cache driver `zookeeper`, and has the scheduler use its locks. */
final class ZooKeeperServiceProvider extends ServiceProvider
{
    public function register(): void
    {
        $this->app->bindIf(EventMutex::class, ScheduleMutex::class);
        $driver = self::cache(...);
        $this->callAfterResolving('cache', function (CacheManager $caches) use ($driver): void {
            // Laravel binds this closure to its own object, which a static one or a method would not allow.
            $caches->extend(
                'zookeeper',
                /** @param array<array-key, mixed> $settings */
                fn (Container $app, array $settings): LockingCache => $driver($app, $settings),
            );
        });
    }

    /** @param array<array-key, mixed> $settings An entry of `stores` in config/cache.php. */
    private static function cache(Container $app, array $settings): LockingCache
    {
        /** @var array{servers?: string, store?: string, root?: string, timeout?: int, options?: array<string, scalar>} $settings */
        $servers = $settings['servers'] ?? self::lacks('servers', 'a connection string');
        $store = $settings['store'] ?? self::lacks('store', 'the name of the store that keeps the values');
        $timeout = $settings['timeout'] ?? null;
        $connect = static fn (): ZooKeeper => new ZooKeeper($servers, null, $timeout, $settings['options'] ?? []);

        /** @var CacheManager $caches */
        $caches = $app->make('cache');
        /** @var Dispatcher $events */
        $events = $app->make(Dispatcher::class);
        $locks = new HeldLocks($connect, $settings['root'] ?? '/locks/laravel');
        $cache = new LockingCache($caches->store($store)->getStore(), $locks);
        $cache->setEventDispatcher($events);
        return $cache;
    }

    private static function lacks(string $setting, string $meaning): never
    {
        throw new InvalidArgumentException("The zookeeper cache driver needs \"$setting\": $meaning.");
    }
}
