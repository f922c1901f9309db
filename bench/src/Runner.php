<?php

declare(strict_types=1);

namespace ZkRs\Bench;

use ZkRs\Bench\Scenario\Calls;
use ZkRs\Tests\Harness\Wait;

/** Runs rows, with the contenders taking turns round by round, and shows the progress. */
final class Runner
{
    private const FEWEST_ROUNDS = 3;
    private const WARM_UP_CALLS = 10_000;

    private float $start;

    public function __construct(private Stage $stage)
    {
        $this->start = Wait::now();
    }

    /** @param list<Row> $rows */
    public function run(array $rows): Results
    {
        $this->warmUp($rows);
        $results = new Results();
        $groups = [];
        foreach ($rows as $row) {
            $groups[$row->group ?? $row->id][] = $row;
        }
        foreach (array_values($groups) as $index => $group) {
            $this->show(sprintf("%d/%d %s\n", $index + 1, count($groups), implode(' ', array_column($group, 'id'))));
            $this->measure($group, $results);
            $this->stage->endRow();
            foreach ($group as $row) {
                self::showFigures($row, $results);
            }
        }
        return $results;
    }

    /** @param list<Row> $rows */
    private function warmUp(array $rows): void
    {
        $this->show("warming up the server and Curator\n");
        $calls = $this->stage->quick ? 200 : self::WARM_UP_CALLS;
        $sizes = ['get' => 1024, 'exists' => 0, 'set' => 0, 'many' => 10, 'small' => 10, 'multi' => 10, 'lock' => 1];
        foreach ($sizes as $verb => $n) {
            (new Calls($verb, $n))->warmUp($this->stage, $calls);
        }
        if (array_filter($rows, static fn (Row $row): bool => str_starts_with($row->id, 'tls')) !== []) {
            (new Calls('get', 1024, Link::Tls))->warmUp($this->stage, $calls);
            (new Calls('lock', 1, Link::Tls))->warmUp($this->stage, $calls);
        }
    }

    /** @param list<Row> $group */
    private function measure(array $group, Results $results): void
    {
        [$turns, $spent] = [[], []];
        foreach ($group as $row) {
            $results->rows[$row->id] = $row;
            foreach ($row->scenario->prepare($this->stage) as $trial) {
                $turns[] = [$row, $trial];
            }
        }
        $rounds = $this->stage->quick ? 1 : max([0, ...array_column($group, 'rounds')]);
        for ($round = 0; $round < $rounds; $round++) {
            // Nobody always runs in the wake of the same other.
            shuffle($turns);
            foreach ($turns as [$row, $trial]) {
                $name = "$row->id {$trial->contender->value}";
                if ($round < self::FEWEST_ROUNDS || ($spent[$name] ?? 0.0) < $row->seconds) {
                    $began = Wait::now();
                    $results->add($row, $trial->contender, ($trial->round)());
                    $spent[$name] = ($spent[$name] ?? 0.0) + Wait::now() - $began;
                }
            }
        }
    }

    private static function showFigures(Row $row, Results $results): void
    {
        foreach (Contender::cases() as $contender) {
            $metric = $results->figure($row->id, $contender) === null ? Metric::Memory : Metric::Time;
            $figure = $results->figure($row->id, $contender, $metric);
            fwrite(STDERR, $figure === null ? '' : "  $contender->value {$metric->format($figure)}");
        }
        fwrite(STDERR, "\n");
    }

    private function show(string $text): void
    {
        $seconds = (int) (Wait::now() - $this->start);
        fprintf(STDERR, '[%d:%02d] %s', intdiv($seconds, 60), $seconds % 60, $text);
    }
}
