<?php

declare(strict_types=1);

namespace ZkRs\Bench;

use Generator;

/** The project's goals for speed, each judged by the run. */
final class Targets
{
    private const WORKER_BYTES = 2 << 20;

    public function __construct(private Results $results)
    {
    }

    /** @return list<list<string>> The target, what was measured, and the verdict. */
    public function judge(): array
    {
        return [
            ...$this->againstPeers(),
            ...$this->nobodyAhead(),
            ...$this->acrossRows(),
            ...$this->nearTheFloor(),
            ...$this->growth(),
            ...$this->footprint(),
        ];
    }

    /** @return Generator<int, list<string>> */
    private function againstPeers(): Generator
    {
        $results = $this->results;
        $pecl = Contender::Pecl;
        yield from self::atLeast(3.5, 'FPM, a lock per request, against PECL', $results->ratio('fpm-locks', $pecl));
        yield from self::atLeast(2.5, '`get` against PECL', $results->ratio('get-0', $pecl));
        foreach (['exists' => '`exists`', 'set-0' => '`set`'] as $row => $name) {
            $ratio = Ratio::of($this->own($row), $results->byRound($row, Contender::Floor));
            yield from self::atMost(1.1, "Time of $name over the floor's", $ratio);
        }
        yield from self::atLeast(1.9, 'Lock and release against PECL', $results->ratio('lock', $pecl));
        yield from self::atLeast(1.75, 'Lock and release against Curator', $results->ratio('lock', Contender::Curator));
        $calls = ['get-0' => '`get`', 'exists' => '`exists`', 'set-0' => '`set`', 'lock' => 'a lock'];
        foreach ($calls as $row => $name) {
            yield from self::atLeast(5, "PECL's CPU for $name over ours", $results->ratio($row, $pecl, Metric::Cpu));
        }
        yield from self::atLeast(50, '100 reads against PECL', $results->ratio('many-100', $pecl));
        $cached = $this->own('cached');
        $twice = array_map(static fn (float $time): float => 2 * $time, $results->byRound('get-0', Contender::C));
        $peclGet = $results->byRound('get-0', $pecl);
        yield from self::atLeast(500, "A cached read against PECL's `get`", Ratio::of($peclGet, $cached));
        yield from self::atLeast(500, 'A cached read against two C client round trips', Ratio::of($twice, $cached));
        $load = Ratio::of($this->own('grow-single-reads'), $this->own('grow-cache-10000'));
        yield from self::atLeast(5, 'Loading 10,000 nodes against single reads', $load);
    }

    /** @return list<list<string>> */
    private function nobodyAhead(): array
    {
        $peers = array_filter(Contender::cases(), static fn (Contender $one): bool => $one->isPeer());
        return $this->noneBelow(1.0, 'No peer ahead beyond noise in any row on the network', $peers);
    }

    /** @return list<list<string>> */
    private function nearTheFloor(): array
    {
        return $this->noneBelow(1 / 1.1, 'No row over 1.1× the floor, beyond noise', [Contender::Floor]);
    }

    /**
     * @param array<Contender> $contenders None of them may take less than $bound times zk_rs's time.
     * @return list<list<string>>
     */
    private function noneBelow(float $bound, string $target, array $contenders): array
    {
        [$compared, $below] = [0, []];
        // A cached read does not touch the network.
        foreach (array_diff_key($this->results->rows, ['cached' => true]) as $row) {
            foreach ($contenders as $contender) {
                $ratio = $this->results->ratio($row->id, $contender);
                $compared += (int) ($ratio !== null && is_finite($ratio->noise));
                if ($ratio !== null && $ratio->highest() < $bound) {
                    $below[] = "$contender->value at $row->title: {$ratio->describe()}";
                }
            }
        }
        $measured = $below === [] ? "none, in $compared comparisons" : implode('<br>', $below);
        return $compared === 0 ? [] : [[$target, $measured, $below === [] ? 'met' : '**missed**']];
    }

    /**
     * Where a peer can gain on zk_rs's defaults by a way that zk_rs takes only when it is told to.
     *
     * @return Generator<int, list<string>>
     */
    private function acrossRows(): Generator
    {
        $curator = Contender::Curator;
        $pairs = [
            'Curator in one request against the default `getMany`, 1,000' => [$curator, 'small-1000', 'many-1000'],
            'The same, 10,000' => [$curator, 'small-10000', 'many-10000'],
            'PECL polling against `Lock`, 1 ms away' => [Contender::Pecl, 'delay-handover-poll', 'delay-handover'],
        ];
        foreach ($pairs as $title => [$peer, $theirs, $ours]) {
            $ratio = Ratio::of($this->results->byRound($theirs, $peer), $this->own($ours));
            if ($ratio !== null) {
                yield [$title, $ratio->describe(), $ratio->highest() < 1 ? '**ahead**: see the limits' : 'not ahead'];
            }
        }
    }

    /** @return Generator<int, list<string>> */
    private function growth(): Generator
    {
        foreach (Plan::GROWTH as $work => [$small]) {
            foreach (['time' => Metric::Time, 'memory' => Metric::Memory] as $name => $metric) {
                $large = $this->own("grow-$work-" . 10 * $small, $metric);
                $ratio = Ratio::of($large, $this->own("grow-$work-$small", $metric));
                yield from self::atMost(12, "Ten times the $work: $name", $ratio);
            }
        }
    }

    /** @return Generator<int, list<string>> */
    private function footprint(): Generator
    {
        $bytes = $this->results->figure('footprint', Contender::ZkRs, Metric::Memory);
        if ($bytes !== null) {
            $verdict = $bytes < self::WORKER_BYTES ? 'met' : '**missed**';
            yield ['A connected worker adds under 2 MiB', Metric::Memory->format($bytes), $verdict];
        }
        $ratio = Ratio::of($this->own('fpm-nothing'), $this->results->byRound('fpm-nothing', Contender::Floor));
        if ($ratio !== null && is_finite($ratio->noise)) {
            $verdict = $ratio->lowest() <= 1 ? 'met' : '**missed**';
            yield ['A request without ZooKeeper is no slower, beyond noise', $ratio->describe(), $verdict];
        }
    }

    /** @return list<float> */
    private function own(string $row, Metric $metric = Metric::Time): array
    {
        return $this->results->byRound($row, Contender::ZkRs, $metric);
    }

    /** @return list<list<string>> Empty if the run had no figures for it. */
    private static function atLeast(float $bound, string $target, ?Ratio $ratio): array
    {
        return $ratio === null ? [] : [self::line("$target ≥ {$bound}×", $ratio, $bound, $ratio->value >= $bound)];
    }

    /** @return list<list<string>> */
    private static function atMost(float $bound, string $target, ?Ratio $ratio): array
    {
        return $ratio === null ? [] : [self::line("$target ≤ {$bound}×", $ratio, $bound, $ratio->value <= $bound)];
    }

    /** @return list<string> */
    private static function line(string $target, Ratio $ratio, float $bound, bool $met): array
    {
        $close = $ratio->lowest() <= $bound && $bound <= $ratio->highest();
        return [$target, $ratio->describe(), ($met ? 'met' : '**missed**') . ($close ? ', within noise' : '')];
    }
}
