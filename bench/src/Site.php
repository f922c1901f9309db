<?php

declare(strict_types=1);

namespace ZkRs\Bench;

use RuntimeException;
use ZkRs\Tests\Harness\FpmPool;
use ZkRs\Tests\Harness\Ports;
use ZkRs\Tests\Harness\ProcFs;
use ZkRs\Tests\Harness\Process;
use ZkRs\Tests\Harness\Reaper;
use ZkRs\Tests\Harness\Stoppable;
use ZkRs\Tests\Harness\Wait;

/** One contender's page in an FPM pool behind nginx, with wrk as its visitors. */
final class Site implements Stoppable
{
    private const WORKERS = 8;
    private const VISITORS = 16;
    private const WARM_UP_REQUESTS = 200;

    private FpmPool $pool;
    private Process $nginx;
    private string $url;

    /** @param string $work What the page does: see pages/. */
    public function __construct(Contender $contender, string $host, string $work, string $path, ?int $n = null)
    {
        $ini = ['opcache.validate_timestamps' => 0, 'opcache.file_update_protection' => 0];
        $ini += ['session.gc_probability' => 0];
        if ($work === 'session') {
            $ini += ['session.save_handler' => 'zookeeper', 'session.save_path' => $host];
        }
        $this->pool = new FpmPool(self::WORKERS, ini: $ini, extensions: $contender->extensions());
        $page = dirname(__DIR__) . '/pages/' . ($n === null ? strtolower($contender->kind()->name) : 'call') . '.php';
        $query = ['work' => $work, 'host' => $host, 'path' => $path, 'n' => (string) $n];
        $script = ['SCRIPT_FILENAME' => $page];
        foreach ($this->pool->requestMany($page, self::WARM_UP_REQUESTS, query: $query, params: $script) as $response) {
            if ($response->body !== 'done') {
                throw new RuntimeException("$page did not do its $work: $response->body $response->stderr");
            }
        }
        $listen = '127.0.0.1:' . Ports::free();
        $this->url = "http://$listen/?" . http_build_query($query);
        $folder = Reaper::scratchFolder('nginx');
        file_put_contents("$folder/nginx.conf", strtr((string) file_get_contents(dirname(__DIR__) . '/nginx.conf'), [
            '@listen@' => $listen,
            '@socket@' => $this->pool->socket,
            '@page@' => $page,
        ]));
        // Debian keeps nginx out of an ordinary user's path.
        $env = ['PATH' => (string) getenv('PATH') . ':/usr/sbin'];
        $this->nginx = new Process(['nginx', '-p', $folder, '-e', 'stderr', '-c', 'nginx.conf'], $env, talks: false);
        Wait::until(static fn (): bool => @stream_socket_client("tcp://$listen") !== false, 'nginx to listen');
    }

    /** A second at full load. The time is the second divided by the requests that were served. */
    public function load(): Round
    {
        $pids = $this->pool->workerPids();
        $cpu = static fn (): float => array_sum(array_map(ProcFs::cpuSeconds(...), $pids)) * 1e9;
        $before = $cpu();
        $script = dirname(__DIR__) . '/wrk.lua';
        $wrk = new Process(['wrk', '-t1', '-c' . self::VISITORS, '-d1s', '-s', $script, $this->url]);
        $output = $wrk->finish();
        $wrk->stop();
        $figures = [];
        if (preg_match('/^served ([1-9]\d*) in (\d+) p99 (\d+) errors 0$/m', $output, $figures) !== 1) {
            throw new RuntimeException("requests failed\n$output" . substr($this->nginx->stderr(), -2000));
        }
        [, $requests, $micros, $p99] = array_map('floatval', $figures);
        return new Round([1e3 * $micros / $requests], ($cpu() - $before) / $requests, p99: 1e3 * $p99);
    }

    /** @return list<float> For each worker, the resident memory that it shares with no other process. */
    public function privateBytes(): array
    {
        return array_map(static function (int $pid): float {
            $sizes = [];
            preg_match_all('/^Private_\w+: +(\d+) kB/m', (string) file_get_contents("/proc/$pid/smaps_rollup"), $sizes);
            return array_sum(array_map('floatval', $sizes[1])) * 1024;
        }, $this->pool->workerPids());
    }

    public function stop(): void
    {
        $this->nginx->stop();
        $this->pool->quit();
    }
}
