<?php

declare(strict_types=1);

namespace ZkRs\Bench;

/** Every round of the run, by row and contender. */
final class Results
{
    /** @var array<string, Row> */
    public array $rows = [];
    /** @var array<string, array<string, list<Round>>> */
    private array $rounds = [];

    public function add(Row $row, Contender $contender, Round $round): void
    {
        $this->rounds[$row->id][$contender->value][] = $round;
    }

    public function figure(string $row, Contender $contender, Metric $metric = Metric::Time): ?float
    {
        return $metric->of($this->rounds[$row][$contender->value] ?? []);
    }

    /** @return list<float> */
    public function byRound(string $row, Contender $contender, Metric $metric = Metric::Time): array
    {
        $figures = array_map(
            static fn (Round $round): ?float => $metric->of([$round]),
            $this->rounds[$row][$contender->value] ?? [],
        );
        return array_values(array_filter($figures, 'is_float'));
    }

    /** How many times zk_rs's figure a contender's is. */
    public function ratio(string $row, Contender $contender, Metric $metric = Metric::Time): ?Ratio
    {
        return Ratio::of($this->byRound($row, $contender, $metric), $this->byRound($row, Contender::ZkRs, $metric));
    }
}
