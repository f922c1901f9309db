<?php

declare(strict_types=1);

namespace ZkRs\Tests\Chaos\HandWritten;

/** Lists the parent again and again. After an exception it drops its client for a new one. */
final class PollingQueue extends Queue
{
    public function tryLock(): bool
    {
        return $this->predecessor() === null;
    }

    protected function replaceSession(): void
    {
        $this->zk = $this->newClient();
    }
}
