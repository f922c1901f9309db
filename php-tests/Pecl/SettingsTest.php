<?php

declare(strict_types=1);

namespace ZkRs\Tests\Pecl;

use ZkRs\Tests\Harness\Reaper;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;

/** PECL's php.ini settings, and its methods that are about the connection rather than about nodes. */
final class SettingsTest extends TestCase
{
    public function testSettingsHavePeclsDefaultsAndScopes(): void
    {
        $settings = ini_get_all();
        $describe = static fn (string $name): array => [$settings[$name]['global_value'], $settings[$name]['access']];

        self::assertSame(['10000', INI_ALL], $describe('zookeeper.recv_timeout'));
        self::assertSame(['1', INI_SYSTEM], $describe('zookeeper.session_lock'));
        self::assertSame(['150000', INI_ALL], $describe('zookeeper.sess_lock_wait'));
    }

    public function testTimeoutSettingChangesAtRunTimeAndRefusesANegativeValue(): void
    {
        $child = $this->php(<<<'PHP'
            ini_set('zookeeper.recv_timeout', '3000');
            $refused = @ini_set('zookeeper.recv_timeout', '-1');
            say([$refused, (new Zookeeper($host))->getSessionId()]);
            hear();
            PHP);

        [$refused, $session] = $child->receive();

        self::assertFalse($refused);
        self::assertSame('3000', $this->server->connections()[$session]['to']);
    }

    public function testTimeoutThatIsNotPositiveWarnsAndThrows(): void
    {
        $child = $this->php(<<<'PHP'
            try {
                new Zookeeper($host, null, 0);
            } catch (ZookeeperException $error) {
                say($error->getCode());
            }
            PHP);

        self::assertSame(ZooKeeper::BADARGUMENTS, $child->receive());
        self::assertMatchesRegularExpression('/Warning.*recv_timeout .*greater than 0/', $child->stderr());
    }

    public function testSessionIsDescribedBeforeAndAfterTheHandshake(): void
    {
        $proxy = $this->proxy();
        $proxy->refuse();
        $zk = $this->connect($proxy->address, timeoutMs: 600_000);
        self::assertSame([[0, ''], 600_000, true], [$zk->getClientId(), $zk->getRecvTimeout(), $zk->isRecoverable()]);

        $proxy->heal();
        $this->eventuallySame(ZooKeeper::CONNECTED_STATE, $zk->getState(...));

        [$session, $password] = $zk->getClientId();
        self::assertSame([[$session], 16], [$proxy->sessions(), strlen($password)]);
        self::assertSame($this->server->connections()[$session]['to'], (string) $zk->getRecvTimeout());
    }

    public function testObjectStaysRecoverableThroughAnExpiry(): void
    {
        $zk = $this->connect();

        $old = $this->expire($zk);

        $this->eventually(static fn (): bool => $zk->getSessionId() !== $old, 'a new session');
        self::assertTrue($zk->isRecoverable());
    }

    public function testDispatchFunctionRunsTheWaitingCallbacks(): void
    {
        $child = $this->php(<<<'PHP'
            $zk = new Zookeeper($host);
            $heard = 0;
            $zk->get($root, function () use (&$heard) { $heard++; });
            $readable = [Zookeeper::eventStream()];
            $zk->set($root, 'changed');
            stream_select($readable, $none, $none, 20);
            say([$heard, zookeeper_dispatch(), $heard, Zookeeper::dispatch(), $heard]);
            PHP);

        self::assertSame([0, null, 1, null, 1], $child->receive());
    }

    public function testDispatchIgnoresArguments(): void
    {
        // Timers and signals pass some to their handlers.
        self::assertSame([null, null], [zookeeper_dispatch('a timer'), ZooKeeper::dispatch(14, [])]);
    }

    public function testDeterministicOrderAlwaysTakesTheFirstServer(): void
    {
        // A first server that is slow to answer is overtaken by the second, so count attempts, not sessions.
        [$first, $second] = [$this->proxy(), $this->proxy()];
        $child = $this->php(<<<'PHP'
            say(Zookeeper::setDeterministicConnOrder(true));
            for ($n = 0; $n < 20; $n++) {
                (new Zookeeper($host, options: ['persistent' => 0]))->exists('/');
            }
            PHP, ['host' => "$first->address,$second->address"]);

        self::assertTrue($child->receive());
        $child->finish();
        self::assertGreaterThanOrEqual(20, $first->connections());
    }

    /** @dataProvider logTargets */
    public function testDebugLevelAndLogStreamDecideWhatIsLoggedWhere(string $target): void
    {
        $file = Reaper::scratchFolder('log') . '/zookeeper.log';
        $child = $this->php(<<<PHP
            \$zk = new Zookeeper();
            say([\$zk->setLogStream($target), Zookeeper::setDebugLevel(Zookeeper::LOG_LEVEL_DEBUG)]);
            \$zk->connect(\$host);
            \$zk->exists('/');
            PHP, ['file' => $file]);

        self::assertSame([true, true], $child->receive());
        $child->finish();
        self::assertStringContainsString($this->server->address, (string) file_get_contents($file));
        self::assertSame('', $child->stderr());
    }

    public static function logTargets(): array
    {
        return ['a file name' => ['$file'], 'a stream' => ['$stream = fopen($file, "w")']];
    }
}
