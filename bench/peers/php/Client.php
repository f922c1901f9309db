<?php

declare(strict_types=1);

namespace ZkRs\Bench\Php;

use Closure;

/** One session of a contender that runs inside PHP. */
interface Client
{
    public const SMALL_VALUE = '0123456789abcdef';
    /** So many nodes fit in a reply of 64 MiB, whatever they hold. */
    public const SAFE_BATCH = 63;

    /** The verbs that it has beyond those that all have, with spaces between. */
    public static function moreVerbs(): string;

    /**
     * @param list<string> $children The paths below $path, for the verbs that need them.
     * @return Closure(): int
     */
    public function step(string $verb, string $path, int $n, array $children): Closure;

    /** @return Closure(): mixed Releases the lock. */
    public function acquire(string $path): Closure;

    public function close(): void;
}
