<?php

declare(strict_types=1);

namespace ZkRs\Tests\Harness\Proxy;

use ZkRs\Tests\Harness\Opcode;

/** A fault that waits for its request. */
final class Fault
{
    /**
     * @param 'dropRequest'|'dropReply'|'hold' $kind
     * @param list<int> $opcodes
     */
    public function __construct(
        public readonly string $kind,
        private array $opcodes,
        private string $containing,
        public readonly bool $thenRefuse,
    ) {
    }

    public function matches(int $opcode, string $frame): bool
    {
        return ($this->opcodes === [] ? $opcode !== Opcode::PING : in_array($opcode, $this->opcodes, true))
            && str_contains($frame, $this->containing);
    }
}
