<?php

declare(strict_types=1);

namespace ZkRs\Tests\Threads;

use PHPUnit\Framework\Assert;
use ZkRs\Tests\Harness\Reaper;

/**
 * A file in which holders record their turns, so that the kernel's order of appends shows an overlap.
 *
 * A turn is the lines `enter <token>` and `leave <token>`, and then `held <token>` if the lock was still the holder's
 * after that. One who has been told of a loss believes nothing, and may overlap with the next.
 */
final class Journal
{
    public readonly string $path;

    public function __construct()
    {
        $this->path = Reaper::scratchFolder('journal') . '/turns';
        touch($this->path);
        chmod($this->path, 0o666);
    }

    /** How many turns were held to their end. */
    public function held(): int
    {
        return substr_count((string) file_get_contents($this->path), 'held');
    }

    /** How many were not. */
    public function lost(): int
    {
        return substr_count((string) file_get_contents($this->path), 'enter') - $this->held();
    }

    public function assertTurnsFollowEachOtherWithRisingTokens(): void
    {
        $lines = array_map(static fn (string $line): array => sscanf($line, '%s %d'), file($this->path));
        $held = array_column(array_filter($lines, static fn (array $line): bool => $line[0] === 'held'), 0, 1);
        [$inside, $last, $faults] = [null, -1, []];
        foreach ($lines as [$step, $token]) {
            if (!isset($held[$token]) || $step === 'held') {
                continue;
            }
            if ($step === 'leave') {
                $inside = $inside === $token ? null : $inside;
                continue;
            }
            if ($inside !== null) {
                $faults[] = "$token entered while $inside held";
            } elseif ($token <= $last) {
                $faults[] = "$token entered after $last";
            }
            $inside = $last = $token;
        }
        Assert::assertSame([], array_slice($faults, 0, 10));
    }
}
