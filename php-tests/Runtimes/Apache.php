<?php

declare(strict_types=1);

namespace ZkRs\Tests\Runtimes;

use RuntimeException;
use ZkRs\Tests\Harness\MasterLog;
use ZkRs\Tests\Harness\Php;
use ZkRs\Tests\Harness\Ports;
use ZkRs\Tests\Harness\ProcFs;
use ZkRs\Tests\Harness\Process;
use ZkRs\Tests\Harness\Reaper;
use ZkRs\Tests\Harness\Stoppable;
use ZkRs\Tests\Harness\Wait;

/** Debian's Apache with the mod_php of this PHP and the extension. */
final class Apache implements Stoppable
{
    private const MODULES = '/usr/lib/apache2/modules';
    private const GRACEFUL_RESTART = 10;
    private const GRACEFUL_STOP = 28;

    public readonly string $address;
    private string $folder;
    private Process $master;
    private MasterLog $log;

    /**
     * @param array<string, mixed> $vars Variables that every page starts with.
     * @param ?list<string> $extensions Files to load; by default the build under test.
     * @param array<string, scalar> $ini
     */
    public function __construct(
        int $workers,
        private array $vars,
        ?array $extensions = null,
        Mpm $mpm = Mpm::Prefork,
        private array $ini = [],
    ) {
        $folder = $this->folder = Reaper::scratchFolder('apache');
        $this->address = '127.0.0.1:' . Ports::free();
        [$modules, $php] = [self::MODULES, self::phpModule()];
        $user = posix_geteuid() === 0 ? "User nobody\nGroup nogroup" : '';
        $this->configure($extensions);
        file_put_contents("$folder/apache.conf", <<<CONF
            LoadModule mpm_{$mpm->value}_module $modules/mod_mpm_$mpm->value.so
            LoadModule authz_core_module $modules/mod_authz_core.so
            LoadModule php_module $php
            $user
            ServerName localhost
            Listen $this->address
            PidFile $folder/pid
            DefaultRuntimeDir $folder
            ErrorLog $folder/log
            DocumentRoot $folder
            PHPIniDir $folder
            SetHandler application/x-httpd-php
            {$mpm->directives($workers)}
            CONF);
        $this->log = new MasterLog("$folder/log", 'resuming normal operations');
        $command = ['/usr/sbin/apache2', '-d', $folder, '-f', "$folder/apache.conf", '-D', 'NO_DETACH'];
        $this->master = new Process($command, ['PHP_INI_SCAN_DIR' => '/dev/null'], talks: false);
        $this->log->awaitStarts($this->master, 1);
    }

    /**
     * Puts a page on the site and gives its path. It cannot use the harness, which the workers' user may not read.
     *
     * @param string $source The path of a .php file, or code without the opening tag.
     */
    public function publish(string $source): string
    {
        $name = md5($source);
        if (!is_file("$this->folder/$name.php")) {
            $code = str_ends_with($source, '.php') ? file_get_contents($source) : "<?php $source";
            file_put_contents("$this->folder/$name-code.php", $code);
            $vars = var_export($this->vars, true);
            $page = "<?php extract($vars); require __DIR__ . '/$name-code.php';";
            file_put_contents("$this->folder/$name.php", $page);
        }
        return "/$name.php";
    }

    /**
     * Requests a page without waiting.
     *
     * @param array<string, scalar> $query Becomes $_GET.
     */
    public function begin(string $source, array $query = []): HttpRequest
    {
        return new HttpRequest($this->address, $this->publish($source), $query);
    }

    /**
     * Requests a page so many times at once.
     *
     * @return list<string> The bodies.
     */
    public function request(string $source, int $count = 1): array
    {
        return array_map(
            fn (HttpRequest $request): string => $request->wait()->status === 200
                ? $request->body
                : throw new RuntimeException("Apache answered $request->status: $request->body\n" . $this->log()),
            array_map(fn (): HttpRequest => $this->begin($source), range(1, $count)),
        );
    }

    /** @return list<int> */
    public function childPids(): array
    {
        return ProcFs::children($this->master->pid);
    }

    /**
     * Sets the extensions for the next start.
     *
     * @param ?list<string> $extensions
     */
    public function configure(?array $extensions): void
    {
        $settings = array_diff(Php::options($this->ini, $extensions), ['-n', '-d']);
        file_put_contents("$this->folder/php.ini", implode("\n", $settings));
    }

    /** As `apachectl graceful`: the master shuts PHP down and starts it again, in the same process. */
    public function restart(): void
    {
        [$starts, $old] = [$this->log->starts(), $this->childPids()];
        $this->master->signal(self::GRACEFUL_RESTART);
        $this->log->awaitStarts($this->master, $starts + 1);
        Wait::until(static fn (): bool => array_filter($old, ProcFs::isAlive(...)) === [], 'the old workers to end');
    }

    public function quit(): void
    {
        $this->master->signal(self::GRACEFUL_STOP);
        $this->master->wait();
    }

    public function stop(): void
    {
        $this->master->stop();
        if (preg_match('/exit signal|seg fault/', $this->log())) {
            throw new RuntimeException("Apache crashed\n" . $this->log());
        }
    }

    public function log(): string
    {
        return $this->log->text();
    }

    /** Debian packages no thread-safe one. That is where scripts/build-zts-php puts it. */
    private static function phpModule(): string
    {
        return PHP_ZTS
            ? dirname(PHP_BINARY, 2) . '/lib/libphp.so'
            : self::MODULES . '/libphp' . PHP_MAJOR_VERSION . '.' . PHP_MINOR_VERSION . '.so';
    }
}
