<?php

declare(strict_types=1);

namespace ZkRs\Tests\Faults\Memory;

use ZkRs\Tests\Faults\BoundaryTest;
use ZkRs\Tests\Faults\FpmUnder;
use ZkRs\Tests\Harness\FpmPool;
use ZkRs\Tests\Harness\PhpProcess;

/** BoundaryTest under valgrind. */
final class BoundaryCheck extends BoundaryTest
{
    private Valgrind $valgrind;

    protected function assertPreConditions(): void
    {
        $this->valgrind = new Valgrind();
    }

    protected function assertPostConditions(): void
    {
        $this->valgrind->assertClean();
    }

    protected function script(string $source): PhpProcess
    {
        return $this->php($source, ini: Valgrind::INI, wrapper: $this->valgrind->wrapper());
    }

    protected function pool(): FpmPool
    {
        return FpmUnder::command(
            $this->valgrind->wrapper(tracked: true),
            fn () => $this->fpm(ini: Valgrind::INI, global: ['process_control_timeout' => '60s']),
        );
    }
}
