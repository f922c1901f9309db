<?php

declare(strict_types=1);

namespace ZkRs\Bench\Php;

use Closure;
use ZooKeeper;

/** zk_rs, used as its manual says. */
final class ZkRsClient extends ExtensionClient implements WatchingClient
{
    /** @var list<string> */
    private array $watched = [];
    private int $changes = 0;
    private int $lastChange = 0;

    /** @param ?string $authority A PEM file, which turns TLS on. */
    public function __construct(private string $address, ?string $authority)
    {
        $this->zk = new ZooKeeper($address, null, 30_000, $authority === null ? [] : ['tls_ca' => $authority]);
    }

    public static function moreVerbs(): string
    {
        return 'connect-tls small multi cached contend poll watch';
    }

    public function step(string $verb, string $path, int $n, array $children): Closure
    {
        $zk = $verb === 'small' ? new ZooKeeper("$this->address?max_value=1024", null, 30_000) : $this->zk;
        return match ($verb) {
            'many', 'small' => static fn (): int => count($zk->getMany($children)),
            'multi' => static function () use ($zk, $children): int {
                $transaction = $zk->transaction();
                foreach ($children as $child) {
                    $transaction->set($child, self::SMALL_VALUE);
                }
                return count($transaction->commit());
            },
            'lock' => self::lockCycle(new ZooKeeper\Lock($zk, $path)),
            'cached' => self::cachedReads(new ZooKeeper\Cache($zk, $path), $path, $n),
            default => parent::step($verb, $path, $n, $children),
        };
    }

    public function acquire(string $path): Closure
    {
        $lock = new ZooKeeper\Lock($this->zk, $path);
        $lock->acquire();
        return $lock->release(...);
    }

    public function watch(array $paths): void
    {
        $this->changes = 0;
        if ($paths === $this->watched) {
            // They last. Replies come in order, so after this one all are armed again.
            $this->zk->exists('/');
            return;
        }
        foreach ($this->watched = $paths as $path) {
            $this->zk->exists($path, [$this, 'onChange']);
        }
    }

    public function onChange(int $type, int $state, string $path): void
    {
        $this->changes++;
        $this->lastChange = (int) hrtime(true);
    }

    public function awaitChanges(int $count): int
    {
        while ($this->changes < $count) {
            // A callback that runs just before this call does not end it, so it must end by itself.
            ZooKeeper::wait(0.01);
        }
        return $this->lastChange;
    }

    /** @return Closure(): int */
    private static function lockCycle(ZooKeeper\Lock $lock): Closure
    {
        return static function () use ($lock): int {
            $lock->acquire();
            $lock->release();
            return 1;
        };
    }

    /** @return Closure(): int */
    private static function cachedReads(ZooKeeper\Cache $cache, string $path, int $reads): Closure
    {
        $cache->get($path);
        return static function () use ($cache, $path, $reads): int {
            $hits = 0;
            for ($read = 0; $read < $reads; $read++) {
                $hits += (int) ($cache->get($path) !== null);
            }
            return $hits;
        };
    }
}
