<?php

declare(strict_types=1);

namespace ZkRs\Bench;

use ZkRs\Bench\Scenario\Scenario;

/** A line of the tables. */
final class Row
{
    /**
     * @param float $seconds A contender that has had this long, and three rounds, sits out the rest.
     * @param ?string $group Rows whose figures are compared with each other take turns, as contenders do.
     */
    public function __construct(
        public readonly string $id,
        public readonly string $title,
        public readonly Scenario $scenario,
        public readonly int $rounds = 12,
        public readonly float $seconds = 2.0,
        public readonly ?string $group = null,
    ) {
    }
}
