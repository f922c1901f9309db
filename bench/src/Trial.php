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

    /**
     * @param Closure(Contender): Round $round
     * @return list<self> One for each build of zk_rs in the run.
     */
    public static function ofEachBuild(Closure $round): array
    {
        $isBuild = static fn (Contender $one): bool => $one->kind() === Contender::ZkRs;
        return array_map(
            static fn (Contender $build): self => new self($build, static fn (): Round => $round($build)),
            array_values(array_filter(Contender::available(), $isBuild)),
        );
    }
}
