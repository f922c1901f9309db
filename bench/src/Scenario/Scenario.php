<?php

declare(strict_types=1);

namespace ZkRs\Bench\Scenario;

use ZkRs\Bench\Stage;
use ZkRs\Bench\Trial;

/** A kind of work, written once for all contenders. */
interface Scenario
{
    /** @return list<Trial> One for each contender that can do the work. */
    public function prepare(Stage $stage): array;
}
