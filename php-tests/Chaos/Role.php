<?php

declare(strict_types=1);

namespace ZkRs\Tests\Chaos;

/** What a contender competes for, and with whom it may share that. */
enum Role: string
{
    case Lock = 'lock';
    case Reader = 'reader';
    case Writer = 'writer';
    case Semaphore = 'semaphore';
    case Leader = 'leader';

    public const LEASES = 2;

    public function path(): string
    {
        return '/chaos/' . ($this === self::Reader ? self::Writer : $this)->value;
    }

    public function conflictsWith(self $other): bool
    {
        return $this->path() === $other->path() && [$this, $other] !== [self::Reader, self::Reader];
    }

    /** How many conflicting holders there may be at once. */
    public function capacity(): int
    {
        return $this === self::Semaphore ? self::LEASES : 1;
    }

    /** Whether a holder is alone, so that its token can fence off all others. */
    public function isExclusive(): bool
    {
        return $this->conflictsWith($this) && $this->capacity() === 1;
    }
}
