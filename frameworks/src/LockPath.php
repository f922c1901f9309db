<?php

declare(strict_types=1);

namespace ZkRs\Frameworks;

/** Turns a framework's name for a lock, which may be any bytes, into a path. */
final class LockPath
{
    /** Different names give different children of the root, and no name leads out of it. */
    public static function of(string $root, string $name): string
    {
        $child = in_array($name, ['', '.', '..'], true) ? "%$name" : rawurlencode($name);
        return rtrim($root, '/') . "/$child";
    }
}
