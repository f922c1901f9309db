<?php

declare(strict_types=1);

namespace ZkRs\Bench\Php;

use Closure;
use ZooKeeper;

/**
 * The PECL extension. It has no lock, so this is the usual recipe, except that a waiter polls: version 1.3.0 frees a
 * node's callback twice after it has run, and a process that watches again and again crashes.
 */
final class PeclClient extends ExtensionClient
{
    public function __construct(string $address)
    {
        ZooKeeper::setDebugLevel(ZooKeeper::LOG_LEVEL_ERROR);
        $this->zk = new ZooKeeper($address, null, 30_000);
    }

    public static function moreVerbs(): string
    {
        return 'poll';
    }

    public function step(string $verb, string $path, int $n, array $children): Closure
    {
        return match ($verb) {
            'many' => fn (): int => count(array_map($this->zk->get(...), $children)),
            'lock' => fn (): int => $this->acquire($path)() === true ? 1 : 0,
            default => parent::step($verb, $path, $n, $children),
        };
    }

    public function acquire(string $path): Closure
    {
        return $this->poll($path);
    }
}
