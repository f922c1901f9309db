<?php

// `make bench`: run.php <folder with the built peers> [a page of the manual to put the results into]

declare(strict_types=1);

namespace ZkRs\Bench;

require_once __DIR__ . '/autoload.php';

$folder = (string) realpath($argv[1]);
$page = $argv[2] ?? null;
$only = (string) getenv('BENCH_ONLY');
$quick = (bool) getenv('BENCH_QUICK');
$pecl = (string) getenv('PECL_SO');
$rows = array_values(array_filter(Plan::rows(), static fn (Row $row): bool => @preg_match("#$only#", $row->id) === 1));
$given = array_filter(array_map(static fn (Contender $one): ?string => $one->givenFile(), Contender::cases()));
$missing = array_filter($given, static fn (string $file): bool => !is_file($file));
$refusal = match (true) {
    $rows === [] => 'BENCH_ONLY matches none of: ' . implode(' ', array_column(Plan::rows(), 'id')),
    $missing !== [] => 'PECL_SO or BASELINE_SO names no file: ' . implode(', ', $missing),
    $page !== null && ($quick || $only !== '') => "$page takes only a full run: unset BENCH_ONLY and BENCH_QUICK",
    default => null,
};
if ($refusal !== null) {
    fwrite(STDERR, "$refusal\n");
    exit(2);
}

$stage = new Stage($folder, $quick);
$results = (new Runner($stage))->run($rows);

[$processors, $version] = [[], []];
preg_match_all('/^model name\s*: (.*)$/m', (string) file_get_contents('/proc/cpuinfo'), $processors);
preg_match('/version: ([\d.]+)/', $stage->server()->ask('srvr'), $version);
$report = new Report($results, sprintf(
    '`%s` on %d cores (%s), Linux %s, PHP %s, ZooKeeper %s over loopback.',
    ($pecl === '' ? '' : 'PECL_SO=… ') . ($quick ? 'BENCH_QUICK=1 ' : '') . 'make bench',
    count($processors[1]),
    $processors[1][0] ?? php_uname('m'),
    explode('-', php_uname('r'))[0],
    PHP_VERSION,
    $version[1] ?? 'of unknown version',
));
$chart = (new Chart($results))->svg();
$text = $report->markdown() . $report->againstBaseline();
file_put_contents("$folder/results.md", $text);
file_put_contents("$folder/results.svg", $chart);
if ($page !== null) {
    $report->insertInto($page);
    file_put_contents(dirname($page) . '/' . basename($page, '.md') . '.svg', $chart);
}
echo "\n", $text, "\nThis is also in $argv[1]/results.md, and the chart in $argv[1]/results.svg.\n";
