<?php

declare(strict_types=1);

namespace ZkRs\Bench;

/** The headline rows as an SVG of bars. Each panel has a linear scale of its own, from zero. */
final class Chart
{
    private const PANELS = [
        ['get-0', Metric::Time, 'get'],
        ['get-0', Metric::Cpu, 'Client CPU for a get'],
        ['lock', Metric::Time, 'Lock and release'],
        ['handover-16', Metric::Time, 'Handover among 16 waiters'],
        ['many-100', Metric::Time, '100 reads'],
        ['fpm-locks', Metric::Time, 'nginx and FPM, a lock each: time per request'],
    ];
    private const PANEL_WIDTH = 420;
    private const LINE_HEIGHT = 20;
    private const NAME_WIDTH = 120;
    private const LONGEST_BAR = 220;

    public function __construct(private Results $results)
    {
    }

    public function svg(): string
    {
        $panelHeight = (count(Contender::shown()) + 2) * self::LINE_HEIGHT;
        $panels = [];
        foreach (self::PANELS as [$row, $metric, $title]) {
            if (isset($this->results->rows[$row])) {
                [$x, $y] = [count($panels) % 2 * self::PANEL_WIDTH, 50 + intdiv(count($panels), 2) * $panelHeight];
                $panels[] = "<g transform=\"translate($x $y)\">\n"
                    . "<text x=\"12\" font-weight=\"bold\">$title</text>\n{$this->bars($row, $metric)}</g>";
            }
        }
        [$width, $height] = [2 * self::PANEL_WIDTH, 30 + intdiv(count($panels) + 1, 2) * $panelHeight];
        $body = implode("\n", $panels);
        return <<<SVG
            <svg xmlns="http://www.w3.org/2000/svg" width="$width" height="$height" viewBox="0 0 $width $height"
                 font-family="sans-serif" font-size="13" fill="#24292f" role="img">
            <title>zk_rs beside other ZooKeeper clients</title>
            <rect width="100%" height="100%" rx="6" fill="#fff"/>
            <text x="12" y="22" fill="#57606a">Medians of one run; shorter is better. The floor is a bare socket.</text>
            $body
            </svg>

            SVG;
    }

    private function bars(string $row, Metric $metric): string
    {
        $figures = [];
        foreach (Contender::shown() as $contender) {
            $figures[$contender->value] = (float) $this->results->figure($row, $contender, $metric);
        }
        $figures = array_filter($figures);
        asort($figures);
        [$svg, $y, $left] = ['', 0, self::NAME_WIDTH];
        foreach ($figures as $name => $figure) {
            $y += self::LINE_HEIGHT;
            $length = max(1.0, round(self::LONGEST_BAR * $figure / max([1.0, ...$figures]), 1));
            $colour = match (Contender::from($name)) {
                Contender::ZkRs => '#d9480f',
                Contender::Floor => '#d0d7de',
                default => '#6e7f91',
            };
            $svg .= sprintf('<text x="%d" y="%d" text-anchor="end">%s</text>', $left - 6, $y, $name)
                . sprintf('<rect x="%d" y="%d" width="%s" height="14" fill="%s"/>', $left, $y - 12, $length, $colour)
                . sprintf("<text x=\"%s\" y=\"%d\">%s</text>\n", $left + $length + 6, $y, $metric->format($figure));
        }
        return $svg;
    }
}
