<?php

declare(strict_types=1);

namespace ZkRs\Tests\Frameworks;

use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\TestCase;

/** examples/amp-loop.php, on Amp's real event loop. */
final class AmpTest extends TestCase
{
    private const EXAMPLE = __DIR__ . '/../../examples/amp-loop.php';

    public function testLoopHearsOfChangesAcrossAnExpiryWhileItsTimerRuns(): void
    {
        $proxy = $this->proxy();
        $greeting = "$this->root/example/greeting";
        $loop = $this->php(self::EXAMPLE, env: ['ZOOKEEPER' => "$proxy->address$this->root"]);
        self::assertSame('tick', $loop->readLine());

        $this->observer->set($greeting, 'hello');
        self::assertSame('greeting is now hello', $this->news($loop));
        self::assertSame('tick', $loop->readLine());

        $proxy->expireSessions();
        $this->observer->set($greeting, 'again');
        self::assertSame('greeting is now again', $this->news($loop));

        $this->observer->delete($greeting);
        self::assertSame('the greeting is gone', $this->news($loop));
        $loop->finish();
    }

    private function news(PhpProcess $loop): string
    {
        $unlessTick = static fn (): ?string => ($line = $loop->readLine()) === 'tick' ? null : $line;
        return $this->eventually($unlessTick, 'news');
    }
}
