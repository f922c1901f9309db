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
    /** Microseconds, about one turn. Only the next in line polls without a pause. */
    private const PAUSE_PER_WAITER = 300;
    private const OPEN = [['perms' => ZooKeeper::PERM_ALL, 'scheme' => 'world', 'id' => 'anyone']];

    public function __construct(string $address)
    {
        ZooKeeper::setDebugLevel(ZooKeeper::LOG_LEVEL_ERROR);
        $this->zk = new ZooKeeper($address, null, 30_000);
    }

    public static function moreVerbs(): string
    {
        return '';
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
        $flags = ZooKeeper::EPHEMERAL | ZooKeeper::SEQUENCE;
        $node = $this->zk->create("$path/" . LockQueue::PREFIX, '', self::OPEN, $flags);
        while (($ahead = count(LockQueue::ahead($node, $this->zk->getChildren($path)))) > 0) {
            usleep(self::PAUSE_PER_WAITER * max(0, $ahead - 1));
        }
        return fn (): bool => $this->zk->delete($node);
    }
}
