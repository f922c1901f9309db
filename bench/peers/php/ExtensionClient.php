<?php

declare(strict_types=1);

namespace ZkRs\Bench\Php;

use Closure;
use ZooKeeper;

/** What zk_rs and PECL do with the same code. */
abstract class ExtensionClient implements Client
{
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

    public function close(): void
    {
        $this->zk->close();
    }
}
