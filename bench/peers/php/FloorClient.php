<?php

declare(strict_types=1);

namespace ZkRs\Bench\Php;

use Closure;
use InvalidArgumentException;
use ZkRs\Tests\Harness\Opcode;

/** The floor: what the server and the kernel cost. Requests are encoded beforehand, and lists are only counted. */
final class FloorClient implements WatchingClient
{
    private const STAT_SIZE = 68;
    private const DATA_LENGTH_IN_STAT = 52;
    private const STEP_HEAD_SIZE = 9;
    private const EPHEMERAL_SEQUENCE = "\0\0\0\3";
    private const ANY_VERSION = "\xff\xff\xff\xff";

    private FloorWire $wire;

    public function __construct(string $address)
    {
        $this->wire = new FloorWire($address, lasting: PHP_SAPI !== 'cli');
    }

    public static function moreVerbs(): string
    {
        return 'small multi contend watch';
    }

    public function step(string $verb, string $path, int $n, array $children): Closure
    {
        $wire = $this->wire;
        $write = static fn (string $value): string => FloorWire::sized($value) . self::ANY_VERSION;
        $batches = $verb === 'many' ? array_chunk($children, self::SAFE_BATCH) : [$children];
        $request = match ($verb) {
            'get' => FloorWire::request(Opcode::GET_DATA, $path, "\0"),
            'exists' => FloorWire::request(Opcode::EXISTS, $path, "\0"),
            'set' => FloorWire::request(Opcode::SET_DATA, $path, $write(str_repeat('v', $n))),
            // The server keeps encoded replies to this kind of listing, and not to the plain one.
            'children' => FloorWire::request(Opcode::GET_CHILDREN2, $path, "\0"),
            'many', 'small' => implode('', array_map(self::multiRead(...), $batches)),
            'multi' => FloorWire::batch(Opcode::MULTI, Opcode::SET_DATA, $children, $write(self::SMALL_VALUE)),
            default => '',
        };
        $answer = FloorWire::BODY + ($verb === 'exists' || $verb === 'set' ? self::DATA_LENGTH_IN_STAT : 0);
        $resultSize = self::STEP_HEAD_SIZE + self::STAT_SIZE + ($verb === 'multi' ? 0 : 4 + strlen(self::SMALL_VALUE));
        return match ($verb) {
            'get', 'exists', 'set', 'children' => static fn (): int => FloorWire::int($wire->call($request), $answer),
            'many', 'small', 'multi' => static function () use ($wire, $request, $batches, $resultSize): int {
                $wire->send($request);
                for ($results = 0, $left = count($batches); $left > 0; $left--) {
                    $results += intdiv(strlen($wire->receive()), $resultSize);
                }
                return $results;
            },
            'lock' => fn (): int => $this->acquire($path)() === '' ? 0 : 1,
            default => throw new InvalidArgumentException($verb),
        };
    }

    public function acquire(string $path): Closure
    {
        $wire = $this->wire;
        $list = FloorWire::request(Opcode::GET_CHILDREN, $path, "\0");
        $contents = "\0\0\0\0" . FloorWire::OPEN_ACL . self::EPHEMERAL_SEQUENCE;
        $create = FloorWire::request(Opcode::CREATE, "$path/" . LockQueue::PREFIX, $contents);
        $node = substr($wire->call($create . $list), FloorWire::BODY + 4);
        $listing = $wire->receive();
        $ahead = FloorWire::int($listing, FloorWire::BODY) - 1;
        while ($ahead > 0 && ($nearest = self::predecessor($node, $listing)) !== null) {
            $reply = $wire->call(FloorWire::request(Opcode::GET_DATA, "$path/$nearest", "\1"), FloorWire::NO_NODE);
            if (strlen($reply) > FloorWire::BODY) {
                $wire->receive();
            }
            // Nobody can come ahead of us, so if there was only one, there is nothing to look at.
            if (--$ahead > 0) {
                $listing = $wire->call($list);
            }
        }
        return static fn (): string => $wire->call(FloorWire::request(Opcode::DELETE, $node, self::ANY_VERSION));
    }

    public function watch(array $paths): void
    {
        foreach (array_chunk($paths, 200) as $chunk) {
            $arm = static fn (string $path): string => FloorWire::request(Opcode::EXISTS, $path, "\1");
            $this->wire->send(implode('', array_map($arm, $chunk)));
            array_map(fn (): string => $this->wire->receive(), $chunk);
        }
    }

    public function awaitChanges(int $count): int
    {
        for (; $count > 0; $count--) {
            $this->wire->receive();
        }
        return (int) hrtime(true);
    }

    public function close(): void
    {
        // It sends no pings, so after a long row the session may be gone, and no reply would come.
        $this->wire->send(pack('NNN', 8, 1, Opcode::CLOSE_SESSION));
    }

    /** @param list<string> $paths */
    private static function multiRead(array $paths): string
    {
        return FloorWire::batch(Opcode::MULTI_READ, Opcode::GET_DATA, $paths, "\0");
    }

    /** Looks for the number before ours, which is there unless creates and deletes crossed, and else sorts. */
    private static function predecessor(string $node, string $listing): ?string
    {
        $previous = LockQueue::PREFIX . sprintf('%010d', (int) substr($node, -10) - 1);
        if (str_contains($listing, $previous)) {
            return $previous;
        }
        $lengthField = pack('N', strlen($previous));
        $ahead = LockQueue::ahead($node, explode($lengthField, substr($listing, FloorWire::BODY + 8)));
        return array_pop($ahead);
    }
}
