<?php

declare(strict_types=1);

namespace ZkRs\Tests\Operations;

use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\Proxy;
use ZkRs\Tests\Harness\Reaper;
use ZkRs\Tests\Harness\TestCase;

/** What an operator finds in PHP's error log. */
final class LoggingTest extends TestCase
{
    private string $log;
    private Proxy $link;

    protected function setUp(): void
    {
        parent::setUp();
        touch($this->log = Reaper::scratchFolder('log') . '/php.log');
        $this->link = $this->proxy();
    }

    public function testHealthyClientIsSilent(): void
    {
        $client = $this->client();
        $client->ask('(new ZooKeeper\Lock($zk, "$root/lock"))->run(fn () => $zk->exists("$root/none", fn () => 0))');
        $client->finish();
        self::assertSame([], $this->lines());
    }

    public function testEachOutageIsOneLineHoweverManyRetriesItTakes(): void
    {
        $client = $this->client();
        foreach ([1, 2] as $outages) {
            $this->link->refuse();
            $this->eventuallySame(false, static fn (): bool => $client->ask('$zk->isConnected()'));
            self::assertSame('failed', $client->ask('$zk->get($root)'));
            self::assertSame('failed', $client->ask('$zk->get($root)'));
            $this->link->heal();
            $this->eventuallySame(true, static fn (): bool => $client->ask('$zk->isConnected()'));
            self::assertCount($outages, $this->lines());
        }
        self::assertStringContainsString($this->link->address, $this->lines()[0]);
    }

    public function testExpiryAndEachNodesFateAreALineEach(): void
    {
        $client = $this->client();
        $client->ask('$zk->create("$root/member", "", null, ZooKeeper::EPHEMERAL)');
        $client->ask('(new ZooKeeper\Lock($zk, "$root/lock"))->acquire()');
        $this->link->expireSessions();
        $this->eventuallySame(1, static fn (): int => $client->ask('ZooKeeper::stats()[0]["expiries"]'));
        $this->eventually(static fn (): bool => is_array($client->ask('$zk->exists("$root/member")')), 'recovery');
        $client->finish();

        // To expire a session, the test takes its connection away, perhaps more than once.
        $lines = preg_grep('/^warn: lost the connection/', $this->lines(), PREG_GREP_INVERT);
        self::assertCount(1, preg_grep('/^warn: session 0x\w+ expired/', $lines));
        self::assertCount(1, preg_grep("~^warn: lost the ephemeral node $this->root/lock/~", $lines));
        self::assertCount(1, preg_grep("~^warn: restored the ephemeral node $this->root/member~", $lines));
        self::assertCount(3, $lines, implode("\n", $lines));
    }

    /** @dataProvider levels */
    public function testLevelDecidesWhatIsWritten(string $level, array $expected): void
    {
        $client = $this->client(['zookeeper.log_level' => $level]);
        $this->link->cut();
        $this->eventuallySame(1, static fn (): int => $client->ask('ZooKeeper::stats()[0]["reconnects"]'));
        $client->ask('$zk->get($root)');
        $client->finish();
        $levels = array_map(static fn (string $line): string => strstr($line, ':', true), $this->lines());
        self::assertEqualsCanonicalizing($expected, array_unique($levels));
    }

    public static function levels(): array
    {
        return [['off', []], ['error', []], ['info', ['warn', 'info']], ['debug', ['warn', 'info', 'debug']]];
    }

    public function testOutageOfAnIdleFpmWorkerIsLoggedByItsNextRequest(): void
    {
        $pool = $this->fpm(vars: ['host' => $this->link->address], ini: ['error_log' => $this->log]);
        $pool->request('(new ZooKeeper($host))->get($root);');
        $this->link->cut();
        $this->eventually(fn (): bool => $this->link->connections() === 2, 'the worker to reconnect');

        self::assertSame('untouched', $pool->request('echo "untouched";')->body);
        self::assertCount(1, $this->lines());
    }

    public function testLogStreamTakesTheLinesOfItsOwnFpmRequestOnly(): void
    {
        $stream = dirname($this->log) . '/stream';
        $vars = ['host' => $this->link->address, 'stream' => $stream];
        $pool = $this->fpm(vars: $vars, ini: ['error_log' => $this->log]);
        $page = '$zk = new ZooKeeper($host);
            if ($_GET) { $zk->setLogStream(fopen($stream, "w")); }
            $zk->get($root);';
        foreach ([['redirect' => 1], []] as $query) {
            $this->link->dropReply(containing: $this->root);
            $pool->request($page, $query);
        }
        self::assertCount(1, file($stream));
        $this->eventually(fn (): bool => count($this->lines()) === 1, 'the second outage in the error log');
    }

    public function testLogStreamThatIsFullHoldsUpNeitherTheSessionNorTheProgram(): void
    {
        $pipe = $this->fullPipe();
        $client = $this->client();
        $client->ask('$zk->setLogStream(fopen("' . $this->log . '", "w"))');
        $session = $client->ask('$zk->getSessionId()');

        $this->link->cut();

        $this->eventuallySame(1, static fn (): int => $client->ask('ZooKeeper::stats()[0]["reconnects"]'));
        self::assertSame($session, $client->ask('$zk->getSessionId()'));
        stream_get_contents($pipe);
        $this->link->cut();
        $this->eventuallySame(2, static fn (): int => $client->ask('ZooKeeper::stats()[0]["reconnects"]'));
        $client->finish();
        self::assertMatchesRegularExpression('/lost the connection.*\n.*1 more lines/', stream_get_contents($pipe));
    }

    public function testErrorLogThatBlocksStopsNoPing(): void
    {
        $pipe = $this->fullPipe();
        $client = $this->client(timeoutMs: 3000);
        $session = $client->ask('$zk->getSessionId()');
        $this->link->cut();
        $this->eventually(fn (): bool => $this->link->connections() === 2, 'the reconnect');
        $client->send('"written"');

        $this->link->resetCounts();
        $this->eventually(fn (): bool => $this->link->requests([Opcode::PING]) > 3, 'pings for more than the timeout');

        self::assertNull($client->pollLine(), 'the program is still waiting for its log');
        self::assertArrayHasKey($session, $this->server->connections());
        $drained = '';
        $this->eventually(static function () use ($pipe, &$drained): bool {
            return str_contains($drained .= stream_get_contents($pipe), 'lost the connection');
        }, 'the line');
    }

    public function testLineAboutAVeryLongPathIsCutShort(): void
    {
        $client = $this->client();
        $client->ask('(new ZooKeeper\Lock($zk, "$root/" . str_repeat("ü", 50_000)))->acquire()');
        $this->link->expireSessions();
        $this->eventuallySame(1, static fn (): int => $client->ask('ZooKeeper::stats()[0]["expiries"]'));
        $client->finish();

        self::assertCount(1, preg_grep('/üü…$/u', $this->lines()));
        self::assertLessThan(4096, max(array_map('strlen', $this->lines())));
    }

    /** @return resource The reading end of a full pipe, which takes the log file's place. */
    private function fullPipe()
    {
        unlink($this->log);
        posix_mkfifo($this->log, 0o600);
        stream_set_blocking($pipe = fopen($this->log, 'r+'), false);
        while (fwrite($pipe, str_repeat('.', 4096))) {
            // Until it takes no more.
        }
        return $pipe;
    }

    /**
     * A connected process that evaluates what it is sent.
     *
     * @param array<string, string> $ini
     */
    private function client(array $ini = [], int $timeoutMs = 10_000): PhpProcess
    {
        $client = $this->php('$zk = new ZooKeeper($host, null, $timeoutMs, ["connect_timeout" => 300]);
            while ($code = hear()) {
                try { say(eval("return $code;")); } catch (ZookeeperConnectionException) { say("failed"); }
            }', ['host' => $this->link->address, 'timeoutMs' => $timeoutMs], ini: $ini + ['error_log' => $this->log]);
        $this->eventuallySame(true, static fn (): bool => $client->ask('$zk->isConnected()'));
        return $client;
    }

    /** @return list<string> */
    private function lines(): array
    {
        return preg_replace('/^\[.*?\] zk_rs /', '', file($this->log, FILE_IGNORE_NEW_LINES));
    }
}
