<?php

declare(strict_types=1);

namespace ZkRs\Tests\Chaos\HandWritten;

/** Each contender has a plain node under a name of its own, and the oldest holds. */
final class OldestNode extends Program
{
    private ?string $node = null;

    public function tryLock(): bool
    {
        $this->node ??= $this->create(bin2hex(random_bytes(8)));
        $births = [];
        foreach ($this->zk->getChildren($this->parent) as $name) {
            $births["$this->parent/$name"] = ($this->zk->exists("$this->parent/$name") ?: [])['czxid'] ?? INF;
        }
        asort($births);
        return array_key_first($births) === $this->node;
    }

    public function release(): void
    {
        $this->zk->delete($this->node);
        $this->node = null;
    }

    public function startOver(): void
    {
        $this->node = null;
        parent::startOver();
    }
}
