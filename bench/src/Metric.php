<?php

declare(strict_types=1);

namespace ZkRs\Bench;

/** A figure that can be read from rounds. */
enum Metric
{
    case Time;
    case P99;
    case Cpu;
    case Memory;

    /** @param list<Round> $rounds */
    public function of(array $rounds): ?float
    {
        $times = array_merge(...array_column($rounds, 'times'));
        $each = array_map(fn (Round $round): ?float => match ($this) {
            self::Time => null,
            self::P99 => $round->p99,
            self::Cpu => $round->cpu,
            self::Memory => $round->bytes,
        }, $rounds);
        return self::quantile(array_values(array_filter($each, 'is_float')), 0.5) ?? match (true) {
            $this === self::Time => self::quantile($times, 0.5),
            $this === self::P99 && count($times) >= 100 => self::quantile($times, 0.99),
            default => null,
        };
    }

    /** @param list<float> $values */
    public static function quantile(array $values, float $share): ?float
    {
        if ($values === []) {
            return null;
        }
        sort($values);
        $place = $share * (count($values) - 1);
        return ($values[(int) floor($place)] + $values[(int) ceil($place)]) / 2;
    }

    public function format(float $value): string
    {
        [$units, $step] = $this === self::Memory ? [['B', 'KiB', 'MiB'], 1024] : [['ns', 'µs', 'ms', 's'], 1000];
        for ($unit = 0; $value >= $step && $unit < count($units) - 1; $unit++) {
            $value /= $step;
        }
        return self::digits($value) . " $units[$unit]";
    }

    /** Three significant digits. */
    public static function digits(float $value): string
    {
        return number_format($value, $value < 10 ? 2 : ($value < 100 ? 1 : 0));
    }
}
