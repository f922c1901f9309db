<?php

declare(strict_types=1);

namespace ZkRs\Tests\Harness\Proxy;

use SplQueue;
use ZkRs\Tests\Harness\Record;
use ZkRs\Tests\Harness\Wait;

/** One socket of a relayed connection, with what was read from it and what waits to be written to it. */
final class End
{
    /** Nothing more will be read from it. */
    public bool $ended = false;
    public int $framesRead = 0;
    private string $input = '';
    private string $output = '';
    /** @var SplQueue<array{float, string}> Bytes, each with the time from which they may go. */
    private SplQueue $delayed;

    /** @param resource $socket */
    public function __construct(public readonly mixed $socket)
    {
        stream_set_blocking($socket, false);
        stream_set_read_buffer($socket, 0);
        $this->delayed = new SplQueue();
    }

    /** @return iterable<string> The frames that are now whole, or in raw mode whatever came. */
    public function read(bool $raw): iterable
    {
        $bytes = (string) @fread($this->socket, 1 << 18);
        $this->ended = $bytes === '' && feof($this->socket);
        if ($raw) {
            yield $bytes;
            return;
        }
        $this->input .= $bytes;
        for ($offset = 0; strlen($this->input) - $offset >= 4; $offset += $size) {
            $size = 4 + max(0, (new Record($this->input, $offset))->int());
            if (strlen($this->input) - $offset < $size) {
                break;
            }
            $this->framesRead++;
            yield substr($this->input, $offset, $size);
        }
        $this->input = substr($this->input, $offset);
    }

    public function enqueue(string $bytes, float $delay): void
    {
        $this->delayed[] = [Wait::now() + $delay, $bytes];
    }

    public function flush(): void
    {
        while ($this->nextDue() <= Wait::now()) {
            $this->output .= $this->delayed->dequeue()[1];
        }
        if ($this->output !== '') {
            $written = @fwrite($this->socket, $this->output);
            $this->output = $written === false ? '' : substr($this->output, $written);
        }
    }

    public function nextDue(): float
    {
        return $this->delayed->isEmpty() ? INF : $this->delayed->bottom()[0];
    }

    public function isCongested(): bool
    {
        return $this->output !== '';
    }

    public function isDrained(): bool
    {
        return $this->output === '' && $this->delayed->isEmpty();
    }
}
