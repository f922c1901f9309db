<?php

declare(strict_types=1);

namespace ZkRs\Tests\Faults;

use Closure;
use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\Wait;

/** A child that has handlers for SIGTERM and SIGCHLD, ignores SIGHUP, and blocks in one call. */
final class SignalledDaemon
{
    private const SCRIPT = <<<'PHP'
        $zk = new ZooKeeper($host, null, 30_000, ['connect_timeout' => 1000]);
        $handled = [];
        pcntl_async_signals($async);
        foreach ([SIGTERM, SIGCHLD] as $signal) {
            pcntl_signal($signal, function (int $signal) use (&$handled): void {
                $handled[] = $signal;
            });
        }
        pcntl_signal(SIGHUP, SIG_IGN);
        while (!$zk->isConnected()) {
            usleep(1000);
        }
        say($zk->getSessionId());
        try {
            $result = %s;
        } catch (Exception $thrown) {
            $result = $thrown::class;
        }
        say([$result, $handled]);
        while (hear()) {
            pcntl_signal_dispatch();
            say($handled);
        }
        PHP;

    public readonly int $sessionId;

    private function __construct(public readonly PhpProcess $process)
    {
        $this->sessionId = $process->receive();
    }

    /**
     * @param Closure(string, array<string, mixed>): PhpProcess $php Starts a script that knows $host and $root.
     * @param string $call An expression on $zk.
     * @param array<string, mixed> $vars
     */
    public static function start(Closure $php, string $call, bool $async, array $vars = []): self
    {
        return new self($php(sprintf(self::SCRIPT, $call), $vars + ['async' => $async]));
    }

    /** Once it has said its session id, the child sleeps nowhere but in its call. */
    public function signalOnceAsleep(int $signal): void
    {
        $status = "/proc/{$this->process->pid}/status";
        Wait::until(static fn () => preg_match('/^State:\s+[ST]/m', file_get_contents($status)), 'the call to block');
        $this->process->signal($signal);
    }

    /** @return array{mixed, list<int>} The call's result or exception class, and the signals handled by then. */
    public function outcome(): array
    {
        return $this->process->receive();
    }

    /** @return list<int> The signals handled after a pcntl_signal_dispatch(). */
    public function dispatchSignals(): array
    {
        return $this->process->ask();
    }
}
