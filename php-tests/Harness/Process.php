<?php

declare(strict_types=1);

namespace ZkRs\Tests\Harness;

use RuntimeException;

/** A child program in a process group of its own, spoken to in lines, that cannot outlive us. */
class Process implements Stoppable
{
    // Linux's numbers, since not every PHP has pcntl's constants.
    public const SIGQUIT = 3;
    public const SIGKILL = 9;
    public const SIGUSR2 = 12;
    public const SIGTERM = 15;
    public const SIGCONT = 18;
    public const SIGSTOP = 19;
    private const CRASHES = [4 => 'SIGILL', 6 => 'SIGABRT', 7 => 'SIGBUS', 8 => 'SIGFPE', 11 => 'SIGSEGV'];

    public readonly int $pid;
    /** @var resource */
    private $handle;
    /** @var array<int, resource> */
    private array $pipes = [];
    private string $stderrFile;
    private string $unread = '';
    private ?int $status = null;
    private bool $stopped = false;

    /**
     * @param list<string> $command
     * @param array<string, string> $env Added to our own environment.
     * @param bool $talks False sends the standard output to stderr() too, for programs that only log.
     */
    public function __construct(private array $command, array $env = [], bool $talks = true, ?string $cwd = null)
    {
        $this->stderrFile = Reaper::scratchFolder('process') . '/stderr';
        $log = ['file', $this->stderrFile, 'a'];
        $this->handle = proc_open(
            ['setpriv', '--pdeathsig', 'KILL', 'setsid', ...$command],
            [['pipe', 'r'], $talks ? ['pipe', 'w'] : $log, $log],
            $this->pipes,
            $cwd,
            $env + getenv(),
        ) ?: throw new RuntimeException("could not start $command[0]");
        $this->pid = $this->poll();
        Reaper::adopt($this->pid);
        if ($talks) {
            stream_set_blocking($this->pipes[1], false);
        }
    }

    public function writeLine(string $line): void
    {
        if (@fwrite($this->pipes[0], "$line\n") === false) {
            throw $this->failure('no longer reads its input');
        }
    }

    public function readLine(float $timeout = Wait::PATIENCE): string
    {
        return $this->pollLine($timeout)
            ?? throw $this->failure(feof($this->pipes[1]) ? 'ended without a line' : "wrote no line in $timeout s");
    }

    /** The next line, or null if none comes in time. */
    public function pollLine(float $timeout = 0.0): ?string
    {
        $deadline = Wait::now() + $timeout;
        while (!str_contains($this->unread, "\n")) {
            if (!$this->readMore($deadline)) {
                return null;
            }
        }
        [$line, $this->unread] = explode("\n", $this->unread, 2);
        return $line;
    }

    public function signal(int $signal): void
    {
        if ($this->isRunning()) {
            posix_kill($this->pid, $signal);
        }
    }

    public function isRunning(): bool
    {
        if ($this->status === null) {
            $this->poll();
        }
        return $this->status === null;
    }

    /** Waits for the end and gives the exit status, or 128 plus the signal. Throws after a crash. */
    public function wait(float $timeout = Wait::PATIENCE): int
    {
        try {
            Wait::until(function (): bool {
                $ended = !$this->isRunning();
                while ($this->readMore(0.0)) {
                    // A full pipe would keep the program from ending.
                }
                return $ended;
            }, 'the end', $timeout);
        } catch (RuntimeException) {
            throw $this->failure("did not end in $timeout s");
        }
        $crash = self::CRASHES[(int) $this->status - 128] ?? null;
        return $crash === null ? (int) $this->status : throw $this->failure("crashed with $crash");
    }

    /** Closes the program's input, waits for exit status 0, and gives the output not yet read. */
    public function finish(float $timeout = Wait::PATIENCE): string
    {
        $this->closePipe(0);
        if ($this->wait($timeout) !== 0) {
            throw $this->failure('failed');
        }
        return $this->unread;
    }

    /** Kills the program and all that it forked. */
    public function stop(): void
    {
        if ($this->stopped) {
            return;
        }
        $this->stopped = true;
        $this->signal(self::SIGKILL);
        posix_kill(-$this->pid, self::SIGKILL);
        Reaper::forget($this->pid);
        try {
            $this->wait();
        } finally {
            $this->closePipe(0);
            $this->closePipe(1);
        }
    }

    public function stderr(): string
    {
        return (string) file_get_contents($this->stderrFile);
    }

    /** An exception that carries what the program left behind. */
    public function failure(string $what): RuntimeException
    {
        $state = $this->isRunning() ? 'running' : "status $this->status";
        $name = basename($this->command[0]) . ' … ' . basename($this->command[count($this->command) - 1]);
        return new RuntimeException(
            "$name ($state) $what\n" . substr($this->unread, -2000) . substr($this->stderr(), -4000),
        );
    }

    /** PHP reports an exit status once only, so every query goes through here. */
    private function poll(): int
    {
        $status = proc_get_status($this->handle);
        if (!$status['running']) {
            $this->status = $status['signaled'] ? 128 + $status['termsig'] : $status['exitcode'];
        }
        return $status['pid'];
    }

    private function readMore(float $deadline): bool
    {
        if (!isset($this->pipes[1]) || !Wait::readable([$this->pipes[1]], $deadline)) {
            return false;
        }
        $bytes = (string) fread($this->pipes[1], 1 << 16);
        $this->unread .= $bytes;
        return $bytes !== '';
    }

    private function closePipe(int $descriptor): void
    {
        if (isset($this->pipes[$descriptor])) {
            fclose($this->pipes[$descriptor]);
            unset($this->pipes[$descriptor]);
        }
    }
}
