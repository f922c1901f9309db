<?php

declare(strict_types=1);

namespace ZkRs\Tests\Sessions;

/** The wait for a session's lock when the server has fallen silent. */
final class SilentLinkTest extends SessionTestCase
{
    /** The session is a minute long, so a wait for the link to count as broken would outlast the test. */
    public function testWaitEndsAfterTheExecutionTimeAndItsNodeGoesLater(): void
    {
        $proxy = $this->proxy();
        $ini = ['max_execution_time' => 1, 'zookeeper.recv_timeout' => 60_000];
        $request = $this->request(ini: $ini, savePath: $proxy->address . $this->root);
        self::quietly($request, 'session_start(); session_write_close();');
        $proxy->blackHole();

        [$started, $warnings] = $request->ask('return session_start();');

        self::assertFalse($started);
        self::assertStringContainsString('no server', $warnings);
        $proxy->heal();
        self::assertTrue(self::quietly($request, 'session_id($id); return session_start();'));
        self::assertCount(1, $this->contenders());
    }
}
