<?php

declare(strict_types=1);

namespace ZkRs\Bench;

use RuntimeException;
use ZkRs\Bench\Scenario\Footprint;
use ZkRs\Bench\Scenario\Growth;
use ZkRs\Bench\Scenario\Requests;

/** The results as Markdown. */
final class Report
{
    private const BEGIN = "<!-- The benchmark writes from here. -->\n";
    private const END = "<!-- The benchmark writes up to here. -->\n";

    public function __construct(private Results $results, private string $setting)
    {
    }

    public function markdown(): string
    {
        $targets = self::table(['Target', 'Measured (95% range)', 'Verdict'], (new Targets($this->results))->judge());
        $sections = array_filter([
            'Median time' => $this->comparison(Metric::Time),
            '99th percentile' => $this->comparison(Metric::P99),
            'Client CPU per operation' => $this->comparison(Metric::Cpu),
            'Size and memory' => $this->alone(),
            'Targets' => $targets,
        ]);
        $text = "$this->setting\n";
        foreach ($sections as $heading => $table) {
            $text .= "\n### $heading\n\n$table";
        }
        return $text;
    }

    /** Each row beside the same in another build, if the run had one. */
    public function againstBaseline(): string
    {
        $lines = [];
        foreach ($this->results->rows as $row) {
            $ratios = array_map(
                fn (Metric $metric): ?Ratio => $this->results->ratio($row->id, Contender::Baseline, $metric),
                [Metric::Time, Metric::Cpu, Metric::Memory],
            );
            if (array_filter($ratios) !== []) {
                $cells = array_map(static fn (?Ratio $ratio): string => $ratio?->describe() ?? '', $ratios);
                $lines[] = [$row->title, ...$cells, ($ratios[0]?->highest() ?? 1) < 1 ? '**slower**' : ''];
            }
        }
        $table = self::table(['Work', 'Time', 'CPU', 'Memory', 'Beyond noise'], $lines);
        return $table === '' ? '' : "\n### The baseline, as a multiple of this build\n\n$table";
    }

    /** Replaces the marked part of a page. */
    public function insertInto(string $page): void
    {
        $text = (string) file_get_contents($page);
        [$from, $to] = [strpos($text, self::BEGIN), strpos($text, self::END)];
        if ($from === false || $to === false) {
            throw new RuntimeException("$page lacks the marks for the results");
        }
        $results = self::BEGIN . "\n{$this->markdown()}\n";
        file_put_contents($page, substr($text, 0, $from) . $results . substr($text, $to));
    }

    private function comparison(Metric $metric): string
    {
        $lines = [];
        $contenders = Contender::shown();
        foreach ($this->results->rows as $row) {
            $cells = array_map(fn (Contender $one): string => $this->cell($row, $one, $metric), $contenders);
            if (!self::isAlone($row) && implode('', $cells) !== '') {
                $lines[] = [$row->title, ...$cells];
            }
        }
        $names = array_map(static fn (Contender $one): string => $one->value, $contenders);
        return self::table(['Work', ...$names], $lines);
    }

    private function alone(): string
    {
        $lines = [];
        foreach (array_filter($this->results->rows, self::isAlone(...)) as $row) {
            $cell = fn (Metric $metric): string => $this->cell($row, Contender::ZkRs, $metric);
            $lines[] = [$row->title, $cell(Metric::Time), $cell(Metric::Memory)];
        }
        return self::table(['zk_rs alone', 'Time', 'Memory'], $lines);
    }

    private static function isAlone(Row $row): bool
    {
        return $row->scenario instanceof Growth || $row->scenario instanceof Footprint;
    }

    private function cell(Row $row, Contender $contender, Metric $metric): string
    {
        $figure = $this->results->figure($row->id, $contender, $metric);
        if ($figure === null) {
            return '';
        }
        $isRate = $metric === Metric::Time && $row->scenario instanceof Requests;
        $text = $isRate ? number_format(round(1e9 / $figure, -1)) . ' req/s' : $metric->format($figure);
        $hasRatio = $contender !== Contender::ZkRs && $metric !== Metric::P99;
        $ratio = $hasRatio ? $this->results->ratio($row->id, $contender, $metric) : null;
        $isTie = $ratio !== null && $ratio->lowest() <= 1 && 1 <= $ratio->highest();
        return $ratio === null ? $text : "$text (" . ($isTie ? '≈' : '') . Metric::digits($ratio->value) . '×)';
    }

    /**
     * @param list<string> $head
     * @param list<list<string>> $lines
     */
    private static function table(array $head, array $lines): string
    {
        $text = '';
        foreach ([$head, array_fill(0, count($head), '---'), ...$lines] as $cells) {
            $text .= '| ' . implode(' | ', $cells) . " |\n";
        }
        return $lines === [] ? '' : $text;
    }
}
