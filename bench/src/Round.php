<?php

declare(strict_types=1);

namespace ZkRs\Bench;

/** What one contender did in one round. Times are nanoseconds. */
final class Round
{
    /**
     * @param list<float> $times One for each operation, or else their mean.
     * @param ?float $cpu Per operation, on all of the client's threads.
     * @param ?float $p99 From a tool that keeps the single times to itself.
     */
    public function __construct(
        public readonly array $times = [],
        public readonly ?float $cpu = null,
        public readonly ?float $bytes = null,
        public readonly ?float $p99 = null,
    ) {
    }

    /** @param list<int> $stamps */
    public static function between(array $stamps, ?float $cpu = null): self
    {
        $gap = static fn (int $from, int $to): float => (float) ($to - $from);
        return new self(array_map($gap, array_slice($stamps, 0, -1), array_slice($stamps, 1)), $cpu);
    }

    /** For a step that is many operations, because one is too short for the clock. */
    public function per(int $operations): self
    {
        $times = array_map(static fn (float $time): float => $time / $operations, $this->times);
        return new self($times, $this->cpu === null ? null : $this->cpu / $operations);
    }
}
