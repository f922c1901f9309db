<?php

declare(strict_types=1);

namespace ZkRs\Bench\Php;

/** The order of a lock's nodes, for the contenders that have no lock of their own. */
final class LockQueue
{
    /** As long as the names that zk_rs and Curator write, so that listings weigh the same. */
    public const PREFIX = '_c_00000000-0000-0000-0000-000000000000-lock-';

    /**
     * @param list<string> $names All begin with the prefix, so they sort by number.
     * @return list<string> The nearest last.
     */
    public static function ahead(string $node, array $names): array
    {
        sort($names, SORT_STRING);
        return array_slice($names, 0, (int) array_search(basename($node), $names, true));
    }
}
