<?php

declare(strict_types=1);

namespace ZkRs\Tests\Harness;

use Closure;
use Throwable;
use ZooKeeper;
use ZookeeperConnectionException;

/** Gives each test a server, an empty node to work under, and an end to all that it started. */
abstract class TestCase extends \PHPUnit\Framework\TestCase
{
    protected Server $server;
    /** An empty node that only this test uses. */
    protected string $root;
    protected Observer $observer;
    /** @var list<Closure> */
    private array $cleanUps = [];

    protected function setUp(): void
    {
        $this->root = '/test-' . bin2hex(random_bytes(6));
        $this->useServer($this->defaultServer());
    }

    protected function tearDown(): void
    {
        $failure = null;
        while ($cleanUp = array_pop($this->cleanUps)) {
            try {
                $cleanUp();
            } catch (Throwable $thrown) {
                $failure ??= $thrown;
            }
        }
        if ($failure !== null) {
            throw $failure;
        }
    }

    /** Override it to run a whole class on a server with other settings. */
    protected function defaultServer(): Server
    {
        return Server::shared();
    }

    /** Points $server, $observer and $root at a running server. */
    protected function useServer(Server $server): void
    {
        $this->server = $server;
        $this->observer = $this->own(new Observer($server->address));
        $this->observer->ensurePath($this->root);
    }

    /** Moves the test to a server that it may stop, restart or count the sessions of. */
    protected function useOwnServer(Server $server = new Server()): Server
    {
        $this->useServer($this->own($server)->start());
        return $server;
    }

    /**
     * @template T of Stoppable
     * @param T $started
     * @return T
     */
    protected function own(Stoppable $started): Stoppable
    {
        $this->afterwards($started->stop(...));
        return $started;
    }

    /** Runs when the test ends, the latest first. */
    protected function afterwards(Closure $cleanUp): void
    {
        $this->cleanUps[] = $cleanUp;
    }

    /**
     * A client in this process that is closed when the test ends. It has a session of its own,
     * unless the options say `persistent => 1`.
     *
     * @param array<string, mixed> $options
     */
    protected function connect(
        ?string $host = null,
        ?callable $watcher = null,
        int $timeoutMs = 10_000,
        array $options = [],
    ): ZooKeeper {
        $zk = new ZooKeeper($host ?? $this->server->address, $watcher, $timeoutMs, $options + ['persistent' => 0]);
        $this->afterwards(static function () use ($zk): void {
            try {
                $zk->close();
            } catch (ZookeeperConnectionException) {
                // The test has closed it already.
            }
        });
        return $zk;
    }

    protected function proxy(): Proxy
    {
        return $this->own(new Proxy($this->server->address));
    }

    /**
     * A CLI child whose script starts with $host and $root. More named arguments go to PhpProcess.
     *
     * @param array<string, mixed> $vars
     */
    protected function php(string $source, array $vars = [], mixed ...$more): PhpProcess
    {
        return $this->own(new PhpProcess($source, $vars + $this->scriptVars(), ...$more));
    }

    /**
     * An FPM pool whose scripts start with $host and $root. More named arguments go to FpmPool.
     *
     * @param array<string, mixed> $vars
     */
    protected function fpm(int $workers = 1, array $vars = [], mixed ...$more): FpmPool
    {
        return $this->own(new FpmPool($workers, $vars + $this->scriptVars(), ...$more));
    }

    /** Expires a client's session and gives its id. The client finds out by itself. */
    protected function expire(ZooKeeper $zk): int
    {
        $sessionId = $zk->getSessionId();
        $this->server->expire($sessionId, $zk->getClientId()[1]);
        return $sessionId;
    }

    /** @return list<string> The ephemeral nodes of any session under the test's root. */
    protected function ephemerals(): array
    {
        $paths = array_merge(...array_values($this->server->ephemerals()));
        return array_values(array_filter($paths, fn (string $path): bool => str_starts_with($path, "$this->root/")));
    }

    /** @return list<string> The names under the test's root, as the server has them. */
    protected function rootChildren(): array
    {
        return $this->observer->getChildren($this->root);
    }

    /** Asserts that the condition turns truthy in time, and gives its value. */
    protected function eventually(callable $condition, string $what, float $timeout = Wait::PATIENCE): mixed
    {
        $result = Wait::until($condition, $what, $timeout);
        $this->addToAssertionCount(1);
        return $result;
    }

    /** Asserts that the probe comes to give the expected value, and shows the difference if not. */
    protected function eventuallySame(mixed $expected, callable $probe, float $timeout = Wait::PATIENCE): void
    {
        $deadline = Wait::now() + $timeout;
        Wait::until(static function () use ($expected, $probe, $deadline, &$actual): bool {
            $actual = $probe();
            return $actual === $expected || Wait::now() > $deadline;
        }, 'the expected value', INF);
        self::assertSame($expected, $actual, "after $timeout s");
    }

    /**
     * Asserts that the action throws, and gives the exception.
     *
     * @template T of Throwable
     * @param class-string<T> $class
     * @return T
     */
    protected static function thrown(string $class, callable $action): Throwable
    {
        try {
            $action();
        } catch (Throwable $thrown) {
            self::assertInstanceOf($class, $thrown, (string) $thrown);
            return $thrown;
        }
        self::fail("no $class was thrown");
    }

    /** @return array{host: string, root: string} */
    private function scriptVars(): array
    {
        return ['host' => $this->server->address, 'root' => $this->root];
    }
}
