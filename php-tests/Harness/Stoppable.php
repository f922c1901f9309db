<?php

declare(strict_types=1);

namespace ZkRs\Tests\Harness;

/** Something that a test starts and that must end with it. */
interface Stoppable
{
    /** Ends it. Harmless when it has ended already; throws if it had crashed. */
    public function stop(): void;
}
