<?php

declare(strict_types=1);

namespace ZkRs\Tests\Chaos\HandWritten;

use Zookeeper;

/** Sequential nodes: it holds when no lower number is left. Like most, it never looks for its own node. */
abstract class Queue extends Program
{
    private ?string $node = null;

    public function release(): void
    {
        $this->zk->delete($this->node);
        $this->node = null;
    }

    public function startOver(): void
    {
        $this->node = null;
        $this->replaceSession();
    }

    protected function replaceSession(): void
    {
        parent::startOver();
    }

    /** Queues if it has not yet, and gives the node just ahead of its own. */
    protected function predecessor(): ?string
    {
        $own = basename($this->node ??= $this->create('lock-', flags: Zookeeper::SEQUENCE));
        $ahead = array_filter($this->zk->getChildren($this->parent), static fn (string $name): bool => $name < $own);
        return $ahead === [] ? null : "$this->parent/" . max($ahead);
    }
}
