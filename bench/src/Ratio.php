<?php

declare(strict_types=1);

namespace ZkRs\Bench;

/** The ratio of two figures, taken round by round so that drift cancels, with its uncertainty. */
final class Ratio
{
    /** Student's t for 95%, by degrees of freedom from 1. Beyond the list, the last is a little too careful. */
    private const STUDENT = [12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23, 2.20];
    /** From the median absolute deviation of n values to the standard error of their median, times √n. */
    private const DEVIATION_TO_ERROR = 1.4826 * 1.2533;

    /** @param float $noise The true ratio is within this factor of the value, with about 95% confidence. */
    private function __construct(public readonly float $value, public readonly float $noise)
    {
    }

    /**
     * @param list<float> $above
     * @param list<float> $below
     */
    public static function of(array $above, array $below): ?self
    {
        $logs = [];
        for ($round = 0; $round < min(count($above), count($below)); $round++) {
            $logs[] = log(max($above[$round], 1.0) / max($below[$round], 1.0));
        }
        $middle = Metric::quantile($logs, 0.5);
        if ($middle === null) {
            return null;
        }
        $deviation = Metric::quantile(array_map(static fn (float $log): float => abs($log - $middle), $logs), 0.5);
        $student = self::STUDENT[min(count($logs) - 2, count(self::STUDENT) - 1)] ?? null;
        $error = (float) $deviation * self::DEVIATION_TO_ERROR / sqrt(count($logs));
        return new self(exp($middle), $student === null ? INF : exp($student * $error));
    }

    public function lowest(): float
    {
        return $this->value / $this->noise;
    }

    public function highest(): float
    {
        return $this->value * $this->noise;
    }

    public function describe(): string
    {
        $range = Metric::digits($this->lowest()) . ' to ' . Metric::digits($this->highest());
        return Metric::digits($this->value) . '× (' . (is_finite($this->noise) ? $range : 'one round') . ')';
    }
}
