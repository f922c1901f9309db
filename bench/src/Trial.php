<?php

declare(strict_types=1);

namespace ZkRs\Bench;

use Closure;

/** A contender that is ready and warmed up for a row. */
final class Trial
{
    /** @param Closure(): Round $round */
    public function __construct(public readonly Contender $contender, public readonly Closure $round)
    {
    }
}
