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

/** Debian's Apache with the prefork module, mod_php and the extension. */
final class Apache implements Stoppable
{
    private const MODULES = '/usr/lib/apache2/modules';
    private const GRACEFUL_RESTART = 10;
    private const GRACEFUL_STOP = 28;

    private string $folder;
    private string $address;
    private Process $master;
    private MasterLog $log;

    /**
     * @param array<string, mixed> $vars Variables that every page starts with.
     * @param ?list<string> $extensions Files to load; by default the build under test.
     */
    public function __construct(int $workers, private array $vars, ?array $extensions = null)
    {
        $folder = $this->folder = Reaper::scratchFolder('apache');
        $this->address = '127.0.0.1:' . Ports::free();
        [$modules, $php] = [self::MODULES, PHP_MAJOR_VERSION . '.' . PHP_MINOR_VERSION];
        $user = posix_geteuid() === 0 ? "User nobody\nGroup nogroup" : '';
        $this->configure($extensions);
        file_put_contents("$folder/apache.conf", <<<CONF
            LoadModule mpm_prefork_module $modules/mod_mpm_prefork.so
            LoadModule authz_core_module $modules/mod_authz_core.so
            LoadModule php_module $modules/libphp$php.so
            $user
            ServerName localhost
            Listen $this->address
            PidFile $folder/pid
            DefaultRuntimeDir $folder
            ErrorLog $folder/log
            DocumentRoot $folder
            PHPIniDir $folder
            SetHandler application/x-httpd-php
            StartServers $workers
            MinSpareServers $workers
            MaxRequestWorkers $workers
            CONF);
        $this->log = new MasterLog("$folder/log", 'resuming normal operations');
        $command = ['/usr/sbin/apache2', '-d', $folder, '-f', "$folder/apache.conf", '-D', 'NO_DETACH'];
        $this->master = new Process($command, ['PHP_INI_SCAN_DIR' => '/dev/null'], talks: false);
        $this->log->awaitStarts($this->master, 1);
    }

    /**
     * Requests a page so many times at once. It cannot use the harness, which the workers' user may not read.
     *
     * @return list<string> The bodies.
     */
    public function request(string $code, int $count = 1): array
    {
        $page = md5($code) . '.php';
        if (!is_file("$this->folder/$page")) {
            file_put_contents("$this->folder/$page", '<?php extract(' . var_export($this->vars, true) . "); $code");
        }
        $sockets = array_map(function () use ($page) {
            $socket = stream_socket_client("tcp://$this->address");
            stream_set_timeout($socket, (int) Wait::PATIENCE);
            fwrite($socket, "GET /$page HTTP/1.0\r\n\r\n");
            return $socket;
        }, range(1, $count));
        return array_map(function ($socket): string {
            $response = (string) stream_get_contents($socket);
            // A worker lingers until the client has closed.
            fclose($socket);
            return str_starts_with($response, 'HTTP/1.1 200')
                ? explode("\r\n\r\n", $response, 2)[1]
                : throw new RuntimeException("Apache answered: $response\n" . $this->log());
        }, $sockets);
    }

    /**
     * Sets the extensions for the next start.
     *
     * @param ?list<string> $extensions
     */
    public function configure(?array $extensions): void
    {
        $settings = array_diff(Php::options(extensions: $extensions), ['-n', '-d']);
        file_put_contents("$this->folder/php.ini", implode("\n", $settings));
    }

    /** As `apachectl graceful`: the master shuts PHP down and starts it again, in the same process. */
    public function restart(): void
    {
        [$starts, $old] = [$this->log->starts(), ProcFs::children($this->master->pid)];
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
}
