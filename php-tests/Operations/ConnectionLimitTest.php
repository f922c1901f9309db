<?php

declare(strict_types=1);

namespace ZkRs\Tests\Operations;

use ZkRs\Tests\Harness\Ensemble;
use ZkRs\Tests\Harness\FastCgiRequest;
use ZkRs\Tests\Harness\FpmPool;
use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\ProcFs;
use ZkRs\Tests\Harness\Reaper;
use ZkRs\Tests\Harness\Server;
use ZkRs\Tests\Harness\TestCase;
use ZkRs\Tests\Harness\Wait;
use ZkRs\Tests\Security\Authority;
use ZkRs\Tests\Security\TlsServer;

/** More processes than a server takes connections from one address. */
final class ConnectionLimitTest extends TestCase
{
    private const PAGE = '$zk = new ZooKeeper($host);
        (new ZooKeeper\Lock($zk, "$root/" . getmypid()))->run(fn () => $zk->get($root));
        say([getmypid(), $zk->getSessionId()]);';
    private const SESSION = '(new ZooKeeper($host, options: $options))->getSessionId()';
    private const ADVICE = 'raise its maxClientCnxns';

    public function testHundredWorkersAndAnotherUsersScriptShareADefaultServer(): void
    {
        $this->useOwnServer(new Server(['maxClientCnxns' => null]));
        touch($log = Reaper::scratchFolder('log') . '/php.log');
        $pool = $this->fpm(100, ini: ['error_log' => $log]);
        $cron = $this->php('posix_setuid(65534);
            $runs = 0;
            do {
                $zk = new ZooKeeper($host);
                $zk->get($root);
                $zk->close();
                say(++$runs);
            } while (hear());');
        self::assertSame(1, $cron->receive());

        $workers = [];
        foreach (range(2, 11) as $run) {
            $cron->send();
            $workers += self::sessionsByWorker($pool->requestMany(self::PAGE, 500, 30));
            self::assertSame($run, $cron->receive());
        }

        self::assertGreaterThan(60, count($workers));
        $lines = file($log);
        self::assertNotEmpty(preg_grep('/' . self::ADVICE . '/', $lines));
        self::assertLessThanOrEqual(count($workers), count(preg_grep('/' . self::ADVICE . '/', $lines)));
    }

    public function testHundredWorkersKeepHundredConnectionsWhereThereIsRoom(): void
    {
        $this->useOwnServer();
        $pool = $this->fpm(100);
        $first = $this->visitEveryWorker($pool, 100);

        $later = self::sessionsByWorker($pool->requestMany(self::PAGE, 1000, 30));

        self::assertEquals(array_intersect_key($first, $later), $later);
        self::assertSame([], array_diff($first, array_keys($this->server->connections())));
    }

    public function testScriptGetsInPastIdleWorkersAndNothingThatIsHeldIsGivenUp(): void
    {
        $this->limitTo(4);
        $holders = array_map(function (string $hold): PhpProcess {
            $holder = $this->process();
            $holder->ask("[\$zk = new ZooKeeper(\$host), $hold]");
            return $holder;
        }, [
            '(new ZooKeeper\Lock($zk, "$root/lock"))->acquire(), $zk = null',
            '$zk->create("$root/member", "", null, ZooKeeper::EPHEMERAL)',
            '$zk->get($root, fn () => 0)',
        ]);
        $sessions = array_map(static fn (PhpProcess $one): int => $one->ask(self::SESSION), $holders);
        $idle = $this->fpm()->request(self::PAGE)->json()[1];

        $script = $this->process();
        $script->ask('($zk = new ZooKeeper($host))->get($root)');
        self::assertNotContains($idle, $this->server->sessions());
        $oneTooMany = $this->process(['connect_timeout' => 1500]);
        self::assertStringContainsString('maxClientCnxns', $oneTooMany->ask(self::SESSION));

        self::assertSame([], array_diff($sessions, array_keys($this->server->connections())));
        self::assertCount(2, $this->ephemerals());
        $holders[2]->ask('$zk = null');
        $this->eventually(fn (): bool => !in_array($sessions[2], $this->server->sessions()), 'it to give way now');
    }

    public function testCacheOfAWorkerThatGaveWayShowsWhatChangedMeanwhile(): void
    {
        $this->limitTo(1);
        $pool = $this->fpm();
        $page = '$cache = new ZooKeeper\Cache(new ZooKeeper($host), $root);
            say([$cache->get($root), $cache->isFresh()]);';
        $this->observer->set($this->root, 'old');
        self::assertSame(['old', true], $pool->request($page)->json());

        $this->php('(new ZooKeeper($host))->set($root, "new");')->finish();

        self::assertSame(['new', true], $pool->request($page)->json());
    }

    public function testProcessThatNobodyHearsKeepsNoIdleConnectionForAWhile(): void
    {
        $this->limitTo(1);
        $stranger = $this->own(new Observer($this->server->address));
        $stranger->get($this->root);
        $worker = $this->process(['connect_timeout' => 20_000]);
        $worker->send(self::SESSION);
        $rejected = fn (): int => (int) $this->server->metrics()['zk_connection_rejected'];
        $this->eventually(static fn (): bool => $rejected() > 8, 'it to be turned away');
        $stranger->stop();

        $session = $worker->receive();

        self::assertIsInt($session);
        $this->eventually(fn (): bool => !in_array($session, $this->server->sessions()), 'the session to end');
        $this->observer->stop();
        $this->eventually(static function () use ($worker): bool {
            usleep(100_000);
            return $worker->ask(self::SESSION) === $worker->ask(self::SESSION);
        }, 'it to keep its session again');
        self::assertSame(1, substr_count($worker->stderr(), self::ADVICE));
    }

    public function testFullServerIsPassedOverWhileAnotherHasRoom(): void
    {
        $this->limitTo(1);
        $idle = $this->idleProcess();
        $session = $idle->ask(self::SESSION);

        $script = $this->process(host: $this->server->address . ',' . Server::shared()->address);
        $script->ask('ZooKeeper::setDeterministicConnOrder(true)');

        self::assertContains($script->ask(self::SESSION), Server::shared()->sessions());
        self::assertSame($session, $idle->ask(self::SESSION));
        self::assertSame('', $script->stderr());
    }

    public function testTlsPortMakesRoomButNotForAClientWithoutTls(): void
    {
        $authority = new Authority('company');
        $trust = ['tls_ca' => Authority::save($authority->certificate)];
        $server = $this->own(new TlsServer($authority, mutual: false));
        file_put_contents("{$server->plain->folder}/zoo.cfg", "maxClientCnxns=2\n", FILE_APPEND);
        $server->plain->restart();
        $first = $this->process($trust, $server->address);
        $session = $first->ask(self::SESSION);

        self::assertIsString($this->process(['connect_timeout' => 1500], $server->address)->ask(self::SESSION));
        self::assertSame($session, $first->ask(self::SESSION));

        foreach ([1, 2] as $_) {
            self::assertIsInt($this->process($trust, $server->address)->ask(self::SESSION));
        }
    }

    public function testLossOfTheQuorumIsNotTakenForAFullServer(): void
    {
        $ensemble = $this->own(new Ensemble())->start();
        [$survivor, $other] = $ensemble->followers();
        $cached = '(new ZooKeeper\Cache(new ZooKeeper($host, options: $options), "/zookeeper"))
            ->has("/zookeeper/quota")';
        $old = $this->process(['connect_timeout' => 500], $survivor->address);
        self::assertTrue($old->ask($cached));
        $other->stop();
        $ensemble->killLeader();
        $this->eventuallySame(null, $survivor->mode(...));
        $new = $this->process(['connect_timeout' => 1500], $survivor->address);
        self::assertStringContainsString('without a word', $new->ask(self::SESSION));
        self::assertTrue($old->ask($cached), 'the last known data is still there');

        $ensemble->start();

        foreach ([$old, $new] as $process) {
            $session = $this->eventually(static fn (): int => (int) $process->ask(self::SESSION), 'the connection');
            self::assertSame($session, $process->ask(self::SESSION));
            self::assertStringNotContainsString(self::ADVICE, $process->stderr());
        }
    }

    public function testWhateverArrivesCostsAReconnectASecondAtMost(): void
    {
        $this->useOwnServer();
        $worker = $this->idleProcess();
        [$sessions, $start] = [[], Wait::now()];

        $this->eventually(function () use ($worker, &$sessions): bool {
            $sessions[$worker->ask(self::SESSION)] = true;
            foreach ($this->listeners() as $name) {
                @fwrite(@stream_socket_client("udg://\0$name") ?: tmpfile(), random_bytes(5000));
            }
            return count($sessions) === 4;
        }, 'three reconnects');

        self::assertGreaterThan(2.0, Wait::now() - $start);
        self::assertSame('', $worker->stderr());
    }

    public function testSocketThatIsSlowToCloseAndIsSentAlongHoldsNothingUp(): void
    {
        $this->useOwnServer();
        $worker = $this->idleProcess();
        $session = $worker->ask(self::SESSION);
        // Stopped, so that it is left with the last reference to that socket.
        $worker->signal(PhpProcess::SIGSTOP);
        $sender = $this->php('$deaf = stream_socket_server("tcp://127.0.0.1:0");
            $stream = stream_socket_client("tcp://" . stream_socket_get_name($deaf, false));
            stream_set_blocking($stream, false);
            while (fwrite($stream, str_repeat("x", 1 << 20)));
            socket_set_option(socket_import_stream($stream), SOL_SOCKET, SO_LINGER, ["l_onoff" => 1, "l_linger" => 60]);
            socket_connect($out = socket_create(AF_UNIX, SOCK_DGRAM, 0), "\0$name");
            $rights = ["level" => SOL_SOCKET, "type" => SCM_RIGHTS, "data" => [$stream]];
            $sent = socket_sendmsg($out, ["iov" => ["!"], "control" => [$rights]]);
            fclose($stream);
            say($sent);
            hear();', ['name' => $this->listeners()[0]]);
        self::assertSame(1, $sender->receive());

        $worker->signal(PhpProcess::SIGCONT);

        $this->eventually(fn (): bool => !in_array($session, $this->server->sessions()), 'the session to end');
        self::assertIsInt($worker->ask(self::SESSION));
        self::assertCount(3, ProcFs::threads($worker->pid));
        $sender->finish();
        $this->eventuallySame(2, static fn (): int => count(ProcFs::threads($worker->pid)));
    }

    public function testForkedChildDoesNotListenForItsParent(): void
    {
        $this->useOwnServer();
        $worker = $this->idleProcess();
        $child = $worker->ask('pcntl_fork() ?: sleep(60)');
        self::assertCount(1, $this->listeners());

        $worker->signal(PhpProcess::SIGKILL);

        $this->eventuallySame([], $this->listeners(...));
        self::assertTrue(ProcFs::isAlive($child));
    }

    /** A server with room for so many connections beside the observer's. */
    private function limitTo(int $connections): void
    {
        $this->useOwnServer(new Server(['maxClientCnxns' => $connections + 1]));
    }

    /**
     * A process that evaluates what it is sent, and gives a failure's message.
     *
     * @param array<string, mixed> $options
     */
    private function process(array $options = [], ?string $host = null): PhpProcess
    {
        return $this->php('while ($code = hear()) {
            try { say(eval("return $code;")); } catch (ZookeeperException $error) { say($error->getMessage()); }
        }', ['options' => $options, 'host' => $host ?? $this->server->address]);
    }

    private function idleProcess(): PhpProcess
    {
        $process = $this->process();
        self::assertIsInt($process->ask(self::SESSION));
        return $process;
    }

    /** @return list<string> The abstract names at which connections to the test's server can be asked for. */
    private function listeners(): array
    {
        $prefix = preg_quote("zk_rs/{$this->server->address}/");
        preg_match_all("~ @($prefix\\d+)$~m", file_get_contents('/proc/net/unix'), $names);
        return $names[1];
    }

    /** @return array<int, int> */
    private function visitEveryWorker(FpmPool $pool, int $workers): array
    {
        $page = self::PAGE . '(new ZooKeeper\DoubleBarrier($zk, "$root/all", ' . $workers . '))->enter(20.0);';
        $sessions = self::sessionsByWorker($pool->requestMany($page, $workers));
        self::assertCount($workers, $sessions);
        return $sessions;
    }

    /**
     * @param list<FastCgiRequest> $responses
     * @return array<int, int>
     */
    private static function sessionsByWorker(array $responses): array
    {
        return array_column(array_map(static fn (FastCgiRequest $one): array => $one->json(), $responses), 1, 0);
    }
}
