<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\TestCase;

/** Many notifications at once, for a program that makes no call: the keeper alone must see them through. */
final class BurstTest extends TestCase
{
    /** Half the time to the first ping, whose answer would end a stall. */
    private const PATIENCE = 10.0;

    /** @dataProvider bursts */
    public function testEveryChangeIsReportedAndEveryWatchReturns(int $nodes, int $length, bool $piledUp): void
    {
        $server = $this->useOwnServer();
        $create = fn (int $n): string => $this->observer->create(str_pad("$this->root/$n", $length, '-'));
        $paths = array_map($create, range(1, $nodes));
        $watcher = $this->php(<<<'PHP'
            $zk = new ZooKeeper($host, null, 60000);
            [$events, $heard] = [ZooKeeper::eventStream(), new ArrayObject()];
            $paths = hear();
            array_map(fn ($path) => $zk->exists($path, fn ($type, $state, $path) => $heard[] = $path), $paths);
            for (say('armed');; say($heard->exchangeArray([]) === $paths)) {
                while (count($heard) < count($paths)) {
                    $readable = [$events];
                    @stream_select($readable, $none, $none, null);
                    ZooKeeper::dispatch();
                }
            }
            PHP);
        $watcher->ask($paths);
        $writer = $this->connect();

        foreach (range(1, 20) as $burst) {
            $watcher->signal($piledUp ? PhpProcess::SIGSTOP : 0);
            array_reduce($paths, static fn ($all, $path) => $all->set($path, 'x'), $writer->transaction())->commit();
            $watcher->signal(PhpProcess::SIGCONT);

            self::assertTrue($watcher->receive(self::PATIENCE), "burst $burst");
            $this->eventuallySame($nodes, static fn () => (int) $server->metrics()['zk_watch_count'], self::PATIENCE);
        }
    }

    /** The lengths vary how many notifications one read brings, and so how long they take. */
    public static function bursts(): array
    {
        return [
            'as they come' => [1000, 0, false],
            'piled up' => [400, 700, true],
            'with longer paths' => [400, 1000, true],
            'with still longer paths' => [300, 1500, true],
        ];
    }
}
