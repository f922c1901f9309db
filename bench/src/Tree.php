<?php

declare(strict_types=1);

namespace ZkRs\Bench;

use ZkRs\Bench\Php\Client;
use ZkRs\Bench\Php\FloorWire;
use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\Opcode;

/** The nodes that the scenarios work on, each made when it is first asked for. */
final class Tree
{
    private const STEPS_PER_MULTI = 5_000;

    public readonly Observer $observer;

    public function __construct(private string $address)
    {
        $this->observer = new Observer($address);
    }

    /** The node that a verb works on. */
    public function subject(string $verb, int $n): string
    {
        return match ($verb) {
            'children', 'many', 'small', 'multi' => $this->parent($n),
            'lock' => $this->parent(0, 'lock'),
            default => $this->value($n),
        };
    }

    private function value(int $bytes): string
    {
        $path = "/value-$bytes";
        if ($this->observer->exists($path) === false) {
            $this->observer->create($path, str_repeat('v', $bytes));
        }
        return $path;
    }

    /** A node with children named from 0, which hold 16 bytes each. */
    public function parent(int $children, string $name = 'nodes'): string
    {
        $path = "/$name-$children";
        if ($this->observer->exists($path) === false) {
            $this->observer->create($path);
            $wire = $this->wire();
            $contents = FloorWire::sized(Client::SMALL_VALUE) . FloorWire::OPEN_ACL . pack('N', 0);
            foreach (array_chunk(self::children($path, $children), self::STEPS_PER_MULTI) as $paths) {
                $wire->call(FloorWire::batch(Opcode::MULTI, Opcode::CREATE, $paths, $contents));
            }
        }
        return $path;
    }

    /** @return list<string> */
    public static function children(string $path, int $count): array
    {
        $paths = [];
        for ($child = 0; $child < $count; $child++) {
            $paths[] = "$path/$child";
        }
        return $paths;
    }

    /** Single calls, which leave the server in the same state whatever a contender did before. */
    public function keepBusy(int $calls): void
    {
        for (; $calls > 0; $calls--) {
            $this->observer->exists('/');
        }
    }

    public function wire(): FloorWire
    {
        return new FloorWire($this->address);
    }
}
