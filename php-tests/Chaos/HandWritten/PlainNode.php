<?php

declare(strict_types=1);

namespace ZkRs\Tests\Chaos\HandWritten;

use ZookeeperNoNodeException;

/**
 * Whoever creates the node holds. It keeps its client whatever happens and just creates the node again, so it
 * knows by the data a node of its own that a lost reply has left.
 */
final class PlainNode extends Program
{
    private string $token;
    private bool $holds = false;

    public function tryLock(): bool
    {
        $this->token ??= bin2hex(random_bytes(8));
        try {
            return $this->holds = $this->createUnlessTaken('lock', $this->token)
                || $this->zk->get("$this->parent/lock") === $this->token;
        } catch (ZookeeperNoNodeException) {
            return false;
        }
    }

    public function release(): void
    {
        if ($this->holds) {
            $this->zk->delete("$this->parent/lock");
        }
        $this->holds = false;
    }

    public function startOver(): void
    {
        $this->holds = false;
    }
}
