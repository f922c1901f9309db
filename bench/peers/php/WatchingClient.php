<?php

declare(strict_types=1);

namespace ZkRs\Bench\Php;

/** A client whose watches can be timed. */
interface WatchingClient extends Client
{
    /** @param list<string> $paths */
    public function watch(array $paths): void;

    /** Waits for so many callbacks, and gives the time of the last. */
    public function awaitChanges(int $count): int;
}
