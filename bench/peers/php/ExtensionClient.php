<?php

declare(strict_types=1);

namespace ZkRs\Bench\Php;

use Closure;
use ZooKeeper;

/** What zk_rs and PECL do with the same code. */
abstract class ExtensionClient implements Client
{
    /** Microseconds, about one turn. Only the next in line polls without a pause. */
    private const PAUSE_PER_WAITER = 300;
    private const OPEN = [['perms' => ZooKeeper::PERM_ALL, 'scheme' => 'world', 'id' => 'anyone']];

    protected ZooKeeper $zk;

    public function step(string $verb, string $path, int $n, array $children): Closure
    {
        $zk = $this->zk;
        $value = str_repeat('v', $n);
        return match ($verb) {
            'get' => static fn (): int => strlen((string) $zk->get($path)),
            'exists' => static fn (): int => ($stat = $zk->exists($path)) === false ? -1 : $stat['dataLength'],
            'set' => static fn (): int => (int) $zk->set($path, $value) * $n,
            'children' => static fn (): int => count($zk->getChildren($path)),
            default => throw new \InvalidArgumentException($verb),
        };
    }

    /**
     * The usual lock recipe, except that a waiter lists the queue again and again.
     *
     * @return Closure(): bool Releases the lock.
     */
    public function poll(string $path): Closure
    {
        $flags = ZooKeeper::EPHEMERAL | ZooKeeper::SEQUENCE;
        $node = $this->zk->create("$path/" . LockQueue::PREFIX, '', self::OPEN, $flags);
        while (($ahead = count(LockQueue::ahead($node, $this->zk->getChildren($path)))) > 0) {
            usleep(self::PAUSE_PER_WAITER * max(0, $ahead - 1));
        }
        return fn (): bool => $this->zk->delete($node);
    }

    public function close(): void
    {
        $this->zk->close();
    }
}
