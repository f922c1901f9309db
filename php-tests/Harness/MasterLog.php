<?php

declare(strict_types=1);

namespace ZkRs\Tests\Harness;

/** The log of a web server's master process, which tells when a start or a restart has finished. */
final class MasterLog
{
    /** @param string $readyLine What the master writes at the end of each start. */
    public function __construct(public readonly string $path, private string $readyLine)
    {
        touch($path);
    }

    public function text(): string
    {
        return (string) file_get_contents($this->path);
    }

    public function starts(): int
    {
        return substr_count($this->text(), $this->readyLine);
    }

    /** Waits until the master has started so many times. Throws if it ends instead. */
    public function awaitStarts(Process $master, int $starts): void
    {
        Wait::until(
            fn (): bool => $master->isRunning()
                ? $this->starts() >= $starts
                : throw $master->failure("ended\n" . $this->text()),
            "\"$this->readyLine\" in $this->path",
        );
    }
}
