<?php

declare(strict_types=1);

namespace ZkRs\Tests\Chaos;

/**
 * One acquisition, as far as the history proves it.
 *
 * A process can be paused between isHeld() and the clock, so each "yes" only shows that the lock was held at
 * some moment between two readings. But a lock that is lost never comes back, so it was held without a gap
 * from the first such moment to the last: from `$since` at the latest, until `$until` at the earliest.
 */
final class Tenure
{
    public function __construct(
        public readonly string $id,
        public readonly Role $role,
        public readonly string $who,
        public readonly int $token,
        public readonly float $since,
        public float $until,
    ) {
    }

    /** Whether this one can have ended before the other began. */
    public function mayPrecede(self $other): bool
    {
        return $this->until <= $other->since;
    }

    public function __toString(): string
    {
        return sprintf("$this->who $this->id (token $this->token, %.3f to %.3f)", $this->since, $this->until);
    }
}
