<?php

// Objects that end in unusual ways. Says, for each story, what it saw.

declare(strict_types=1);

// phpcs:disable PSR1.Files.SideEffects -- It takes the methods of anonymous classes for declarations.

use ZooKeeper\Lock;

$connect = static fn (): ZooKeeper => new ZooKeeper($host, null, 60_000);
$witness = $connect();
$holders = static fn (string $name): int => count((new Lock($witness, "$root/$name"))->contenders());

$stories = [
    'fiber suspended in run' => static function () use ($connect, $holders, $root): array {
        $fiber = new Fiber(static fn () => (new Lock($connect(), "$root/a"))->run(static fn () => Fiber::suspend()));
        $fiber->start();
        $meanwhile = $holders('a');
        $fiber->resume('result');
        return [$meanwhile, $fiber->getReturn(), $holders('a')];
    },
    'fiber dropped in run' => static function () use ($witness, $holders, $root): array {
        $fiber = new Fiber(static fn () => (new Lock($witness, "$root/b"))->run(static fn () => Fiber::suspend()));
        $fiber->start();
        $meanwhile = $holders('b');
        unset($fiber);
        return [$meanwhile, $holders('b')];
    },
    'callback that suspends its fiber' => static function () use ($connect, $root): string {
        $zk = $connect();
        $zk->get($root, static fn () => Fiber::suspend());
        try {
            (new Fiber(static fn () => [$zk->set($root, ''), ZooKeeper::wait(60.0)]))->start();
            return 'suspended';
        } catch (FiberError $error) {
            return $error::class;
        }
    },
    'generator dropped with a lock' => static function () use ($connect, $holders, $root): array {
        $generator = (static function () use ($connect, $root): Generator {
            $lock = new Lock($connect(), "$root/c");
            $lock->acquire();
            try {
                yield;
            } finally {
                $lock->release();
            }
        })();
        $generator->current();
        $meanwhile = $holders('c');
        unset($generator);
        return [$meanwhile, $holders('c')];
    },
    'generator as a callback' => static function () use ($connect, $root): array {
        [$zk, $log] = [$connect(), new ArrayObject()];
        $generator = (static fn () => $log[] = yield)();
        $zk->get($root, static fn (int $type) => $generator->send($type));
        $zk->exists($root, static fn () => yield $log[] = 'never started');
        $zk->set($root, '');
        while (count($log) === 0) {
            ZooKeeper::wait(0.05);
        }
        return (array) $log;
    },
    'cycles through every kind of callback' => static function () use ($connect, $witness, $root): array {
        $zk = $connect();
        $zk->create("$root/cycle", '', null, ZooKeeper::EPHEMERAL);
        $all = new ArrayObject([$zk, new ZooKeeper\Election($zk, "$root/d"), new ZooKeeper\Group($zk, "$root/e")]);
        $callback = static fn () => $all;
        $zk->setWatcher($callback);
        $zk->get($root, $callback);
        $zk->getChildren($root, $callback);
        $all[1]->onChange($callback);
        $all[2]->onChange($callback);
        $all[] = new ZooKeeper\Watch($zk, $root, $callback, true);
        $all[] = (new ZooKeeper\ReadWriteLock($zk, "$root/f"))->readLock();
        $all[] = $zk->transaction()->check($root);
        $weak = WeakReference::create($zk);
        unset($zk, $all, $callback);
        gc_collect_cycles();
        return [$weak->get(), $witness->exists("$root/cycle")];
    },
    'destructors that use objects of their own cycle' => static function () use ($host, $holders, $root): int {
        $zk = new class ($host, null, 60_000) extends ZooKeeper {
            public Lock $lock;

            public function __destruct()
            {
                $this->lock->run(fn () => $this->get('/', [$this, 'exists']));
                $this->close();
            }
        };
        $zk->lock = new Lock($zk, "$root/g");
        unset($zk);
        gc_collect_cycles();
        return $holders('g');
    },
    'callback whose destructor closes the object' => static function () use ($connect, $root): int {
        $zk = $connect();
        $zk->get($root, new class ($zk) {
            public function __construct(private ZooKeeper $zk)
            {
            }

            public function __invoke(): void
            {
            }

            public function __destruct()
            {
                $this->zk->close();
            }
        });
        try {
            $zk->unwatch($root);
            return strlen($zk->get($root));
        } catch (ZookeeperConnectionException $notOpen) {
            return $notOpen->getCode();
        }
    },
];
say(array_map(static fn (Closure $story) => $story(), $stories));

// These are still there when the script ends. No cycle is, since PHP itself leaves those to its allocator.
$suspended = new Fiber(static fn () => (new Lock($witness, "$root/h"))->run(static fn () => Fiber::suspend()));
$suspended->start();
$witness->get($root, static fn () => $root);
(new Lock($connect(), "$root/i"))->acquire();
