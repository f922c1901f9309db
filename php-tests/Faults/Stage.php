<?php

declare(strict_types=1);

namespace ZkRs\Tests\Faults;

use Closure;
use Fiber;
use LogicException;
use ZkRs\Tests\Harness\Wait;
use ZooKeeper;
use ZooKeeper\Lock;

/** Runs in the PHP under test: does one deed at one of the places where the extension calls into PHP. */
final class Stage
{
    public const CALLBACKS = ['between opcodes', 'in dispatch', 'in wait', 'in a lock wait', 'in a recipe callback'];
    public const PLACES = [...self::CALLBACKS, 'in run', 'in consume'];

    private ?ZooKeeper $zk;
    private ?object $recipe = null;
    /** Another object on the same session, which no deed touches. */
    private ZooKeeper $other;
    private bool $played = false;

    public function __construct(private string $host, private string $path)
    {
        [$this->zk, $this->other] = [new ZooKeeper($host, null, 60_000), new ZooKeeper($host, null, 60_000)];
        $this->zk->ensurePath($path);
        $this->zk->create("$path/mine", '', null, ZooKeeper::EPHEMERAL);
    }

    public function play(string $deed, string $place): void
    {
        $callback = function () use ($deed): void {
            if (!$this->played) {
                $this->played = true;
                $this->act($deed);
            }
        };
        match ($place) {
            'between opcodes' => $this->inWatch($callback, static fn () => usleep(1000), byInterrupt: true),
            'in dispatch' => $this->inWatch($callback, ZooKeeper::dispatch(...)),
            'in wait' => $this->inWatch($callback, ZooKeeper::wait(...)),
            'in a lock wait' => $this->inLockWait($callback),
            'in a recipe callback' => $this->inGroup($callback),
            'in run' => ($this->recipe = new Lock($this->zk, "$this->path/lock"))->run($callback),
            'in consume' => $this->inConsume($callback),
        };
        $this->played || throw new LogicException('the deed was not done');
    }

    private function act(string $deed): void
    {
        match ($deed) {
            'throw' => throw new \DomainException(str_repeat('on the heap ', 10)),
            'close' => $this->zk->close(),
            'reconnect' => $this->zk->connect($this->host),
            'destroy' => [$this->zk = $this->recipe = null, gc_collect_cycles()],
            'unwatch' => $this->zk->unwatch($this->path),
            'start a fiber' => (new Fiber(fn () => $this->zk->get($this->path)))->start(),
            'run a generator' => iterator_to_array((fn () => yield $this->zk->get($this->path))()),
            'exit' => exit('exit'),
            'fatal error' => eval('function strlen() {}'),
            'memory limit' => [ini_set('memory_limit', '64M'), str_repeat('x', random_int(100, 101) << 20)],
        };
    }

    private function inWatch(Closure $callback, Closure $deliver, bool $byInterrupt = false): void
    {
        // While it is open, callbacks wait for dispatch() or wait().
        $events = $byInterrupt ? null : ZooKeeper::eventStream();
        $this->zk->get($this->path, $callback);
        // An event that is still queued when the deed is done.
        $this->zk->exists($this->path, static fn () => null);
        $this->other->set($this->path, 'changed');
        while (!$this->played) {
            $events && Wait::readable([$events], Wait::now() + Wait::PATIENCE);
            $deliver();
        }
    }

    /** The waiter's own node fires the watch, and the callback makes way for it. */
    private function inLockWait(Closure $callback): void
    {
        $parent = $this->other->create("$this->path/lock", '');
        $blocker = $this->other->create("$parent/_c_x-lock-", '', null, ZooKeeper::EPHEMERAL | ZooKeeper::SEQUENCE);
        $this->other->getChildren($parent, function () use ($callback, $parent, $blocker): void {
            $this->other->unwatch($parent);
            $callback();
            $this->other->delete($blocker);
        });
        ($this->recipe = new Lock($this->zk, $parent))->run(static fn () => null, 60.0);
    }

    private function inGroup(Closure $callback): void
    {
        ($this->recipe = new ZooKeeper\Group($this->zk, "$this->path/group"))->onChange($callback);
        $this->other->ensurePath("$this->path/group/member");
        while (!$this->played) {
            ZooKeeper::wait(0.05);
        }
    }

    private function inConsume(Closure $callback): void
    {
        ($this->recipe = new ZooKeeper\Queue($this->zk, "$this->path/queue"))->put('item');
        $this->recipe->consume($callback, 60.0);
    }
}
