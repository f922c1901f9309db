<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\Reaper;
use ZkRs\Tests\Harness\TestCase;

/** What a web request made goes when it ends, however it ends, and the worker serves on. */
final class RequestEndTest extends TestCase
{
    private const TAKE_EVERYTHING = <<<'PHP'
        $zk = new ZooKeeper($host);
        $zk->create("$root/ephemeral", '', null, ZooKeeper::EPHEMERAL);
        $zk->get($root, fn () => file_put_contents($trace, 'a callback ran'));
        $lock = new ZooKeeper\Lock($zk, "$root/lock");
        $lock->acquire();
        header('X-Worker: ' . getmypid() . ' ' . $zk->getSessionId());

        PHP;
    private const NEXT_REQUEST = <<<'PHP'
        $zk = new ZooKeeper($host);
        $zk->get($root, function () use (&$calls) {
            $calls++;
        });
        $zk->set($root, 'changed by the next request');
        ZkRs\Tests\Harness\Wait::until(function () use (&$calls) { return $calls; }, 'the callback');
        say([getmypid() . ' ' . $zk->getSessionId(), (new ZooKeeper\Lock($zk, "$root/lock"))->tryAcquire(), $calls]);
        PHP;

    /** @dataProvider endings */
    public function testLockNodeAndWatchEndWithTheRequest(string $ending, string $logged): void
    {
        $trace = Reaper::scratchFolder('trace') . '/trace';
        $pool = $this->fpm(1, ['trace' => $trace], ini: ['memory_limit' => '16M']);

        $response = $pool->request(self::TAKE_EVERYTHING . $ending);

        self::assertMatchesRegularExpression($logged, $response->stderr);
        $this->eventuallySame([], fn () => $this->observer->getChildren("$this->root/lock"));
        $this->eventuallySame(false, fn () => $this->observer->exists("$this->root/ephemeral"));
        $this->observer->set($this->root, 'changed between the requests');
        [$worker, $acquired, $calls] = $pool->request(self::NEXT_REQUEST)->json();
        self::assertContains("X-Worker: $worker", $response->headers);
        self::assertSame([true, 1], [$acquired, $calls]);
        self::assertFileDoesNotExist($trace);
    }

    public static function endings(): array
    {
        $inCallback = static fn (string $code): string => '$zk->exists("$root/x", function () { ' . $code . ' });'
            . '$zk->create("$root/x", ""); ZooKeeper::wait(15); error_log("the callback returned");';
        $exhaustMemory = 'for ($hoard = [];;) { $hoard[] = str_repeat("x", 10000); }';
        return [
            'return' => ['', '/^$/'],
            'exit' => ['exit;', '/^$/'],
            'exit under run()' => ['$lock->run(function () { exit; });', '/^$/'],
            'an uncaught exception' => ['throw new DomainException();', '/Uncaught DomainException/'],
            'a fatal error' => ['eval("function strlen() {}");', '/Cannot redeclare/'],
            'the memory limit' => [$exhaustMemory, '/Allowed memory size/'],
            'the memory limit inside a call' => [
                '$zk->create("$root/big", str_repeat("x", 900000)); for (;;) { $hoard[] = $zk->get("$root/big"); }',
                '/Allowed memory size/',
            ],
            'the time limit' => ['set_time_limit(1); for (;;) {}', '/Maximum execution time/'],
            'a static' => ['class App { static $kept; } App::$kept = [$zk, $lock]; unset($zk, $lock);', '/^$/'],
            'a cycle' => ['$o = new stdClass(); $o->all = [$o, $zk, $lock]; unset($o, $zk, $lock);', '/^$/'],
            'a fatal error in a callback' => [$inCallback('eval("function strlen() {}");'), '/Cannot redeclare/'],
            'the memory limit in a callback' => [$inCallback($exhaustMemory), '/Allowed memory size/'],
            'exit in a callback' => [$inCallback('exit;'), '/^$/'],
        ];
    }

    public function testShutdownFunctionStillHasTheLockAfterAFatalError(): void
    {
        $response = $this->fpm()->request(<<<'PHP'
            $zk = new ZooKeeper($host);
            $lock = new ZooKeeper\Lock($zk, $root);
            $lock->acquire();
            register_shutdown_function(fn () => say([$lock->isHeld(), count($zk->getChildren($root))]));
            eval('function strlen() {}');
            PHP);

        self::assertSame([true, 1], $response->json());
        $this->eventuallySame([], fn () => $this->observer->getChildren($this->root));
    }

    public function testNodeThatAnotherClientReplacedStays(): void
    {
        $pool = $this->fpm();
        $request = $pool->begin(<<<'PHP'
            $zk = new ZooKeeper($host);
            $zk->create("$root/replaced", 'ours', null, ZooKeeper::EPHEMERAL);
            $zk->create("$root/untouched", 'ours', null, ZooKeeper::EPHEMERAL);
            ZkRs\Tests\Harness\Wait::until(fn () => $zk->get($root) === 'go on', 'the word to go on');
            PHP);
        $this->eventually(fn () => $this->observer->exists("$this->root/untouched"), 'the nodes');
        $this->observer->delete("$this->root/replaced");
        $this->observer->create("$this->root/replaced", 'theirs', flags: Observer::EPHEMERAL);

        $this->observer->set($this->root, 'go on');

        self::assertSame('', $request->wait()->stderr);
        self::assertSame(['replaced'], $pool->request('say((new ZooKeeper($host))->getChildren($root));')->json());
        self::assertSame('theirs', $this->observer->get("$this->root/replaced"));
    }

    public function testCleanUpThatFindsNoServerIsDoneOnReconnect(): void
    {
        $proxy = $this->proxy();
        $pool = $this->fpm(1, ['host' => $proxy->address]);
        $proxy->dropRequest(Opcode::SET_DATA, thenRefuse: true);

        $session = $pool->request(<<<'PHP'
            $zk = new ZooKeeper($host, null, 60000);
            $zk->create("$root/ephemeral", '', null, ZooKeeper::EPHEMERAL);
            (new ZooKeeper\Lock($zk, $root))->acquire();
            say($zk->getSessionId());
            $zk->set($root, 'the link breaks here');
            PHP)->json();
        self::assertSame('served', $pool->request('say("served");')->json());
        self::assertCount(2, $this->observer->getChildren($this->root));

        $proxy->heal();

        $this->eventuallySame([], fn () => $this->observer->getChildren($this->root));
        self::assertContains($session, $this->server->sessions());
    }
}
