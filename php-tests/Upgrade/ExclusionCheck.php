<?php

declare(strict_types=1);

namespace ZkRs\Tests\Upgrade;

use ZkRs\Tests\Harness\Reaper;
use ZkRs\Tests\Recipes\Participant;

/** The last release and this build exclude each other, with every kind of lock. */
final class ExclusionCheck extends UpgradeTestCase
{
    private const ROUNDS = 25;
    private const LOCK = ['$it->acquire()', '$it->release()'];
    private const SYMFONY = 'require "$source/php-tests/Frameworks/autoload.php";
        $store = new ZkRs\Frameworks\Symfony\QueueingStore($zk, $root);
        $it = (new Symfony\Component\Lock\LockFactory($store))->createLock("job")';
    /** The application reads commands of its own until it hears null. */
    private const LARAVEL = 'require "$source/php-tests/Frameworks/laravel-app.php"';
    /** Per kind: the statements to make it, and the expressions to wait for it and to let go. */
    private const KINDS = [
        'lock' => ['$it = new ZooKeeper\Lock($zk, $path)', ...self::LOCK],
        'read' => ['$it = (new ZooKeeper\ReadWriteLock($zk, $path))->readLock()', ...self::LOCK],
        'write' => ['$it = (new ZooKeeper\ReadWriteLock($zk, $path))->writeLock()', ...self::LOCK],
        'semaphore' => ['$it = new ZooKeeper\Semaphore($zk, $path, 1)', ...self::LOCK],
        'election' => ['$it = new ZooKeeper\Election($zk, $path)', '$it->awaitLeadership()', '$it->leave()'],
        'PHP session' => ['session_id("visitor")', 'session_start() || exit(1)', 'session_write_close()'],
        'Symfony' => [self::SYMFONY, '$it->acquire(true)', '$it->release()'],
        'Symfony read' => [self::SYMFONY, '$it->acquireRead(true)', '$it->release()'],
        'Laravel' => ['$it = Cache::lock("job")', '$it->block(60)', '$it->release()'],
    ];

    /** Two kinds that exclude each other, and the build of each. */
    public static function conflicts(): iterable
    {
        $pairs = [['read', 'write'], ['write', 'read'], ['Symfony read', 'Symfony'], ['Symfony', 'Symfony read']];
        foreach (preg_grep('/read/', array_keys(self::KINDS), PREG_GREP_INVERT) as $kind) {
            $pairs[] = [$kind, $kind];
        }
        foreach ($pairs as [$first, $second]) {
            foreach (self::orders() as $order => [$one, $other]) {
                yield "$first and $second, $order" => [$first, $one, $second, $other];
            }
        }
    }

    /** @dataProvider conflicts */
    public function testEachWaitsForTheOther(string $first, Build $one, string $second, Build $other): void
    {
        $holder = $this->contender($first, $one)->run(self::KINDS[$first][1]);
        $waiter = $this->contender($second, $other);

        foreach ([[$holder, $first, $waiter, $second], [$waiter, $second, $holder, $first]] as $turn) {
            [$holding, $held, $waiting, $wanted] = $turn;
            $before = count($this->ephemerals());
            $waiting->begin(self::KINDS[$wanted][1]);
            $this->eventually(fn (): bool => count($this->ephemerals()) > $before, 'the other build to queue');
            self::assertTrue($waiting->isStillWaiting());

            $holding->run(self::KINDS[$held][2]);
            self::assertNotFalse($waiting->result());
        }
    }

    /** @dataProvider conflicts */
    public function testContendersNeverOverlap(string $first, Build $one, string $second, Build $other): void
    {
        $journal = Reaper::scratchFolder('journal') . '/turns';
        // Readers may overlap each other, so there is only one.
        $sides = [[$first, $one], [$second, $other]];
        $sides = [...$sides, ...array_filter($sides, static fn (array $side): bool => !str_contains($side[0], 'read'))];
        $contenders = array_map(fn (array $side): Participant => $this->contender(...$side), $sides);
        $gatekeeper = $this->contender($kind = end($sides)[0], Build::Current)->run(self::KINDS[$kind][1]);
        $before = count($this->ephemerals());
        foreach ($sides as $number => [$side, $build]) {
            [, $acquire, $release] = self::KINDS[$side];
            $contenders[$number]->begin("count(array_map(fn () => [
                $acquire,
                file_put_contents('$journal', '($build->name', FILE_APPEND),
                \$zk->exists('/'),
                file_put_contents('$journal', ')', FILE_APPEND),
                $release,
            ], range(1, " . self::ROUNDS . ')))');
        }
        $this->eventually(fn (): bool => count($this->ephemerals()) >= $before + count($sides), 'all to queue');

        $gatekeeper->run(self::KINDS[$kind][2]);
        array_map(static fn (Participant $contender): int => $contender->result(), $contenders);

        $turns = file_get_contents($journal);
        self::assertMatchesRegularExpression(sprintf('/^(\(\w+\)){%d}$/', self::ROUNDS * count($sides)), $turns);
        self::assertGreaterThan(1, preg_match_all('/Released\)(?=\(Current)|Current\)(?=\(Released)/', $turns));
    }

    /** @dataProvider orders */
    public function testReadersShareAndBothListThem(Build $one, Build $other): void
    {
        $read = '($it = (new ZooKeeper\ReadWriteLock($zk, $path, "%s"))->readLock())->acquire(10)';
        $readers = [$this->on($one, sprintf($read, 'first')), $this->on($other, sprintf($read, 'second'))];

        self::assertSame(array_fill(0, 2, ['first', 'second']), self::askAll($readers, '$it->contenders()'));
    }

    /** @dataProvider orders */
    public function testLeasesOfBothCountAgainstOneSemaphore(Build $one, Build $other): void
    {
        $take = '(new ZooKeeper\Semaphore($zk, $path, 2))->tryAcquire()';
        [$first, $second] = [$this->on($one), $this->on($other)];

        $taken = array_map(static fn (Participant $who): bool => $who->ask($take), [$first, $second, $first, $second]);

        self::assertSame([true, true, false, false], $taken);
    }

    /** @dataProvider orders */
    public function testBothNameOneLeaderAndItsSuccessorsTokenIsHigher(Build $one, Build $other): void
    {
        $join = '($it = new ZooKeeper\Election($zk, $path, "%s"))->join()';
        $all = [$first, $second] = [$this->on($one, sprintf($join, 'a')), $this->on($other, sprintf($join, 'b'))];
        $token = $first->run('$it->awaitLeadership()')->ask('$it->fencingToken()');
        $this->awaitEphemerals(2);
        self::assertSame([['a', 'b'], ['a', 'b']], self::askAll($all, '$it->participants()'));

        $first->run('$it->leave()');

        self::assertGreaterThan($token, $second->run('$it->awaitLeadership()')->ask('$it->fencingToken()'));
    }

    private function contender(string $kind, Build $build): Participant
    {
        $contender = $this->on($build);
        if ($kind === 'Laravel') {
            $contender->begin(self::LARAVEL)->process->send(null);
            $contender->result();
        }
        return $contender->run(self::KINDS[$kind][0]);
    }
}
