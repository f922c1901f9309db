<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use ZkRs\Tests\Harness\TestCase;

/** Code that runs between two opcodes may throw or exit in the middle of any statement. */
final class InterruptionTest extends TestCase
{
    /** @dataProvider causes */
    public function testHalfDoneStatementIsUnwoundWithoutHarm(string $cause, bool $optimized): void
    {
        $child = $this->php(__DIR__ . '/fixtures/interrupter.php', ['cause' => $cause], ini: [
            'opcache.enable_cli' => (int) $optimized,
            'opcache.file_update_protection' => 0,
        ]);

        for ($harms = []; is_string($said = $child->receive());) {
            $harms[] = $said;
        }

        self::assertSame([], $harms, $child->stderr());
        self::assertSame($optimized, $said['optimized']);
        self::assertGreaterThan(50, $said['statements']);
    }

    public function testCallbackThatThrowsAtTheEndOfAFinallyDoesNotRunItAgain(): void
    {
        $child = $this->php(<<<'PHP'
            $zk = new ZooKeeper($host);
            $owner = new ZooKeeper($host);
            $zk->get($owner->create("$root/node", '', null, ZooKeeper::EPHEMERAL), fn () => throw new LogicException());
            try {
                try {
                    $steps[] = 'try';
                } finally {
                    $steps[] = 'finally';
                    $owner = null;
                }
                ZooKeeper::wait(15);
            } catch (LogicException) {
                say($steps);
            }
            PHP);

        self::assertSame(['try', 'finally'], $child->receive());
    }

    public static function causes(): iterable
    {
        $causes = ['callback throws' => 'throw', 'callback exits' => 'exit', 'signal handler throws' => 'signal'];
        foreach ($causes as $name => $cause) {
            yield $name => [$cause, false];
            yield "$name, optimized" => [$cause, true];
        }
    }
}
