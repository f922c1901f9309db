<?php

declare(strict_types=1);

namespace ZkRs\Tests\Harness;

use RuntimeException;

/** Waiting for a condition, with a deadline. */
final class Wait
{
    /** Generous, because a wait only lasts this long when it fails. */
    public const PATIENCE = 20.0;

    /**
     * Polls until the condition gives something truthy, and returns that.
     *
     * @template T
     * @param callable(): (T|false|null) $condition
     * @return T
     */
    public static function until(callable $condition, string $what, float $timeout = self::PATIENCE): mixed
    {
        $deadline = self::now() + $timeout;
        for ($pause = 1_000;; $pause = min($pause * 2, 25_000)) {
            $late = self::now() > $deadline;
            $result = $condition();
            if ($result) {
                return $result;
            }
            if ($late) {
                throw new RuntimeException("waited $timeout s in vain for: $what");
            }
            usleep($pause);
        }
    }

    /** Seconds on a monotonic clock that all processes of the machine share. */
    public static function now(): float
    {
        return hrtime(true) / 1e9;
    }

    /**
     * Sleeps until one of the streams is readable or the deadline passes, and gives the readable ones.
     *
     * @param array<resource> $streams
     * @return array<resource>
     */
    public static function readable(array $streams, float $deadline): array
    {
        do {
            $ready = $streams;
            $none = null;
            $micros = (int) (max(0, $deadline - self::now()) * 1e6);
            if (@stream_select($ready, $none, $none, intdiv($micros, 1_000_000), $micros % 1_000_000)) {
                return $ready;
            }
        } while (self::now() < $deadline);
        return [];
    }
}
