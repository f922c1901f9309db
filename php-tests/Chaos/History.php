<?php

declare(strict_types=1);

namespace ZkRs\Tests\Chaos;

use Generator;
use ZkRs\Tests\Harness\Wait;

/**
 * What happened in a run, as a JSON object per line. Each process appends whole lines with one write and
 * takes no lock, so none that is paused or killed holds up another, and the file orders all events.
 *
 *     held     tenure, role, who, token, asked   isHeld() was true at some moment between `asked` and `at`
 *     write    tenure                            a write to the fenced resource
 *     commit   token, outcome                    Lock::transaction(): `committed`, `refused` or `unknown`
 *     update   tenure, kind, who, read, version  a hand-written lock's holder, which began by reading the balance
 *                                                at the version `read`, has written it
 *     expiry   kind, who                         the session of such a contender has expired
 *     error    who, class, message, [kind]       an exception that a contender caught
 *     fault    name                              a fault begins
 *     calm     contenders                        the faults are over
 *     end      orphans, ledger                   the server's view, with all contenders idle but connected
 */
final class History
{
    /** @var resource */
    private $file;

    public function __construct(public readonly string $path)
    {
        $this->file = fopen($path, 'ae');
    }

    public function record(string $event, mixed ...$fields): void
    {
        fwrite($this->file, json_encode(['event' => $event, 'at' => Wait::now()] + $fields) . "\n");
    }

    /** @return Generator<array<string, mixed>> */
    public function events(): Generator
    {
        $file = fopen($this->path, 'r');
        // The last line may be in the writing.
        while (str_ends_with($line = (string) fgets($file), "\n")) {
            // A SIGKILL can cut a write short where it crosses a page. The next line then follows at once.
            yield json_decode(substr($line, strrpos($line, '{"event"')), true, flags: JSON_THROW_ON_ERROR);
        }
    }
}
