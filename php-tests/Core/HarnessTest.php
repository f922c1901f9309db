<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use ZkRs\Tests\Harness\ProcFs;
use ZkRs\Tests\Harness\TestCase;

/** The harness leaves nothing behind, however its user ends. */
final class HarnessTest extends TestCase
{
    /** @dataProvider endings */
    public function testNothingOutlivesTheRunner(?int $signal): void
    {
        $runner = $this->php(<<<'PHP'
            $server = (new ZkRs\Tests\Harness\Server())->start();
            $pool = new ZkRs\Tests\Harness\FpmPool(2);
            say([[$server->process()->pid, $pool->master->pid, ...$pool->workerPids()], $server->folder]);
            hear();
            noSuchFunction();
            PHP);
        [$pids, $folder] = $runner->receive();
        self::assertCount(4, array_filter($pids, ProcFs::isAlive(...)));

        $signal === null ? $runner->send() : $runner->signal($signal);

        $this->eventuallySame([], static fn () => array_filter($pids, ProcFs::isAlive(...)));
        $this->eventually(static fn () => !file_exists(dirname($folder)), 'the scratch folder to go');
    }

    public static function endings(): array
    {
        return ['a fatal error' => [null], 'Ctrl-C' => [SIGINT], 'SIGKILL' => [SIGKILL]];
    }
}
