<?php

declare(strict_types=1);

namespace ZkRs\Tests\Harness;

use RuntimeException;

/** A real php-fpm with one static pool and the extension loaded. */
final class FpmPool implements Stoppable
{
    /** The path of the pool's Unix socket. */
    public readonly string $socket;
    public readonly Process $master;
    private MasterLog $log;
    /** @var array<string, string> */
    private array $scripts = [];

    /**
     * Starts the pool and waits for its workers.
     *
     * @param array<string, mixed> $vars Variables that every script starts with.
     * @param array<string, scalar> $ini
     * @param array<string, scalar> $pool Pool settings, such as `pm.max_requests` or `env[NAME]`.
     * @param array<string, scalar> $global Global settings, such as `process_control_timeout`.
     * @param ?list<string> $extensions Files to load; by default the build under test.
     */
    public function __construct(
        private int $workers = 1,
        private array $vars = [],
        array $ini = [],
        array $pool = [],
        array $global = [],
        ?array $extensions = null,
    ) {
        $folder = Reaper::scratchFolder('fpm');
        $this->socket = "$folder/socket";
        $this->log = new MasterLog("$folder/log", 'ready to handle connections');
        $global += ['error_log' => $this->log->path, 'daemonize' => 'no', 'process_control_timeout' => '2s'];
        $pool += [
            'listen' => $this->socket,
            'listen.mode' => '0666',
            'pm' => 'static',
            'pm.max_children' => $workers,
            'catch_workers_output' => 'yes',
            'clear_env' => 'no',
        ] + (posix_geteuid() === 0 ? ['user' => 'root'] : []);
        file_put_contents("$folder/fpm.conf", self::section('global', $global) . self::section('www', $pool));
        $options = [...Php::options($ini, $extensions), '--allow-to-run-as-root', '--fpm-config', "$folder/fpm.conf"];
        $this->master = new Process([self::binary(), ...$options], talks: false);
        $this->log->awaitStarts($this->master, 1);
    }

    /**
     * Runs a script and waits for the response.
     *
     * @param string $source The path of a .php file, or code without the opening tag.
     * @param array<string, scalar> $query Becomes $_GET.
     * @param array<string, string> $params More CGI parameters, such as HTTP_COOKIE.
     */
    public function request(string $source, array $query = [], array $params = []): FastCgiRequest
    {
        return $this->begin($source, $query, $params)->wait();
    }

    /**
     * As request(), without waiting.
     *
     * @param array<string, scalar> $query
     * @param array<string, string> $params
     */
    public function begin(string $source, array $query = [], array $params = []): FastCgiRequest
    {
        return new FastCgiRequest("unix://$this->socket", $params + [
            'REQUEST_METHOD' => 'GET',
            'SCRIPT_FILENAME' => $this->scripts[$source] ??= Php::script($source, $this->vars),
            'QUERY_STRING' => http_build_query($query),
        ]);
    }

    /**
     * Runs a script many times, by default as many at once as there are workers.
     *
     * @param array<string, scalar> $query
     * @param array<string, string> $params
     * @return list<FastCgiRequest> In the order in which they ended.
     */
    public function requestMany(
        string $source,
        int $count,
        ?int $concurrency = null,
        array $query = [],
        array $params = [],
    ): array {
        [$running, $complete] = [[], []];
        while (count($complete) < $count) {
            while (count($running) < min($concurrency ?? $this->workers, $count - count($complete))) {
                $running[] = $this->begin($source, $query, $params);
            }
            foreach (FastCgiRequest::waitForAny($running) as $key => $request) {
                $complete[] = $request;
                unset($running[$key]);
            }
        }
        return $complete;
    }

    /** @return list<int> */
    public function workerPids(): array
    {
        return ProcFs::children($this->master->pid);
    }

    /** Reloads gracefully, and waits for the new workers. */
    public function reload(): void
    {
        $starts = $this->log->starts();
        $this->master->signal(Process::SIGUSR2);
        $this->log->awaitStarts($this->master, $starts + 1);
    }

    /** Stops gracefully, so that the workers run their module shutdown, and waits for that. */
    public function quit(): void
    {
        $this->master->signal(Process::SIGQUIT);
        $this->master->wait();
        $this->stop();
    }

    /** Kills the pool. Throws if a worker ever crashed. */
    public function stop(): void
    {
        $this->master->stop();
        if (preg_match('/exited on signal \d+ \(SIG(SEGV|ABRT|BUS|ILL|FPE)/', $this->log())) {
            throw new RuntimeException("an FPM worker crashed\n" . substr($this->log(), -4000));
        }
    }

    /** FPM's log, with what the workers wrote to their standard error. */
    public function log(): string
    {
        return $this->log->text();
    }

    /** @param array<string, scalar> $settings */
    private static function section(string $name, array $settings): string
    {
        $text = "[$name]\n";
        foreach ($settings as $key => $value) {
            $text .= $value === 'no' || $value === 'yes' ? "$key = $value\n" : "$key = \"$value\"\n";
        }
        return $text;
    }

    /** PHP_FPM, or else the FPM that was installed with this PHP. */
    private static function binary(): string
    {
        $sbin = dirname(PHP_BINARY, 2) . '/sbin';
        $version = PHP_MAJOR_VERSION . '.' . PHP_MINOR_VERSION;
        $candidates = [getenv('PHP_FPM'), "$sbin/php-fpm$version", "$sbin/php-fpm"];
        return current(array_filter(array_filter($candidates), 'is_executable'))
            ?: throw new RuntimeException("no php-fpm in $sbin: install it, or set PHP_FPM");
    }
}
