<?php

declare(strict_types=1);

namespace ZkRs\Tests\Docs;

use ZkRs\Tests\Harness\FpmPool;
use ZkRs\Tests\Harness\Process;
use ZkRs\Tests\Harness\TestCase;
use ZkRs\Tests\Harness\Wait;

/** The leader-elected daemon and the feature-flag page of examples/. */
final class RecipeExamplesTest extends TestCase
{
    private const EXAMPLES = __DIR__ . '/../../examples';

    public function testDaemonsTakeOverFromAnExpiredLeaderAndFromAStoppedOne(): void
    {
        $proxy = $this->proxy();
        $first = $this->daemon($proxy->address);
        $firstToken = self::tokenOfNextWork($first);
        $second = $this->daemon($this->server->address);
        self::readUntil($second, 'joined');

        $proxy->refuse();
        $proxy->expireSessions();
        $proxy->heal();
        $secondToken = self::tokenOfNextWork($second);
        self::readUntil($first, 'not leading');
        $second->signal(Process::SIGTERM);

        self::assertSame(0, $second->wait());
        self::assertGreaterThan($firstToken, $secondToken);
        self::assertGreaterThan($secondToken, self::tokenOfNextWork($first));
        self::assertCount(1, $this->observer->getChildren("$this->root/example/scheduler"));
    }

    public function testPageFollowsItsFlagAndAnswersInAnOutage(): void
    {
        $proxy = $this->proxy();
        $page = static fn (FpmPool $fpm): string => $fpm->request(self::EXAMPLES . '/feature-flags.php')->body;
        $pool = ['env[ZOOKEEPER]' => $proxy->address . $this->root];
        $warm = $this->fpm(pool: $pool);
        self::assertSame("classic checkout\n", $page($warm));

        $this->observer->ensurePath("$this->root/example/flags");
        $this->observer->create("$this->root/example/flags/new-checkout", 'on');
        $this->eventuallySame("new checkout\n", static fn (): string => $page($warm));
        $proxy->refuse();

        self::assertSame("classic checkout\n", $page($this->fpm(pool: $pool)));
        self::assertSame("new checkout\n", $page($warm));
    }

    private function daemon(string $address): Process
    {
        return $this->php(self::EXAMPLES . '/leader-daemon.php', env: ['ZOOKEEPER' => $address . $this->root]);
    }

    private static function tokenOfNextWork(Process $daemon): int
    {
        return (int) self::readUntil($daemon, 'working with token ');
    }

    /** Gives the rest of the next line that starts so. */
    private static function readUntil(Process $daemon, string $start): string
    {
        return Wait::until(static function () use ($daemon, $start): ?array {
            $line = $daemon->readLine();
            return str_starts_with($line, $start) ? [substr($line, strlen($start))] : null;
        }, "the line \"$start\"")[0];
    }
}
