<?php

declare(strict_types=1);

namespace ZkRs\Tests\Interop;

use ZkRs\Tests\Harness\Process;
use ZkRs\Tests\Harness\Reaper;
use ZkRs\Tests\Recipes\RecipeTestCase;

/** What must hold between PHP and any other client that it shares locks with. One peer serves a whole class. */
abstract class PeerTestCase extends RecipeTestCase
{
    /** Per kind: PHP's expression to make it, and its calls to wait for it and to let go. */
    private const KINDS = [
        'lock' => ['new ZooKeeper\Lock($zk, $path)', 'tryAcquire', 'release'],
        'read' => ['(new ZooKeeper\ReadWriteLock($zk, $path))->readLock()', 'tryAcquire', 'release'],
        'write' => ['(new ZooKeeper\ReadWriteLock($zk, $path))->writeLock()', 'tryAcquire', 'release'],
        'semaphore' => ['new ZooKeeper\Semaphore($zk, $path, 2)', 'tryAcquire', 'release'],
        'election' => ['new ZooKeeper\Election($zk, $path, "php")', 'awaitLeadership', 'leave'],
    ];
    protected const LONG = '600000';

    private static ?Process $peer = null;

    /** @return list<string> The peer's command, but for the server's address. */
    abstract protected static function command(): array;

    public static function tearDownAfterClass(): void
    {
        self::$peer?->stop();
        self::$peer = null;
    }

    protected function tearDown(): void
    {
        // A peer that is stuck in a call would fail the next test too.
        if ($this->hasFailed()) {
            self::tearDownAfterClass();
        }
        parent::tearDown();
    }

    /** Pairs of PHP's kind and the peer's that exclude each other. */
    public static function conflicts(): array
    {
        return [
            'lock' => ['lock', 'lock'],
            'our writer, their writer' => ['write', 'write'],
            'our writer, their reader' => ['write', 'read'],
            'our reader, their writer' => ['read', 'write'],
            'election' => ['election', 'election'],
        ];
    }

    /** @dataProvider conflicts */
    public function testEachWaitsForTheOther(string $ours, string $theirs): void
    {
        [$make, $acquire, $release] = self::KINDS[$ours];
        // Of a semaphore's two leases, this leaves one to compete for.
        $others = $ours === 'semaphore' ? (int) $this->participant()->ask("($make)->tryAcquire()") : 0;
        $php = $this->participant("\$recipe = $make");

        self::assertTrue($php->ask("\$recipe->$acquire(600)"));
        self::assertFalse($this->ask('acquire', $theirs, '100'));
        $this->awaitEphemerals($others + 1);
        $this->tell('acquire', $theirs, self::LONG);
        $this->eventually(fn (): bool => count($this->ephemerals()) > $others + 1, 'the peer to queue');
        $php->run("\$recipe->$release()");
        self::assertTrue($this->answer());

        self::assertTrue($php->beginWaiting("\$recipe->$acquire(600)")->isStillWaiting());
        $this->ask('release', $theirs);
        self::assertTrue($php->result());
    }

    /** The conflicts in which the peer's waiter takes its turn before those who came later. */
    public static function orderedConflicts(): array
    {
        return static::conflicts();
    }

    /** @dataProvider orderedConflicts */
    public function testLaterContenderWaitsBehindAWaitingPeer(string $ours, string $theirs): void
    {
        [$make, $acquire, $release] = self::KINDS[$ours];
        $others = $ours === 'semaphore' ? (int) $this->participant()->ask("($make)->tryAcquire()") : 0;
        [$first, $third] = $this->participants(2, "\$recipe = $make");
        self::assertTrue($first->ask("\$recipe->$acquire(600)"));
        $this->tell('acquire', $theirs, self::LONG);
        $this->eventually(fn (): bool => count($this->ephemerals()) > $others + 1, 'the peer to queue');
        $third->begin("\$recipe->$acquire(600)");
        $this->eventually($third->watches(...), 'the third contender to wait');
        self::assertCount(1, $third->nodes());

        $first->run("\$recipe->$release()");
        self::assertTrue($this->answer());
        self::assertTrue($third->isStillWaiting());
        $this->ask('release', $theirs);
        self::assertTrue($third->result());

        self::assertFalse($this->ask('acquire', $theirs, '100'));
    }

    public function testReadersOfBothShare(): void
    {
        $read = '(' . self::KINDS['read'][0] . ')->tryAcquire()';
        $php = $this->participant();

        self::assertTrue($php->ask($read));
        self::assertTrue($this->ask('acquire', 'read', self::LONG));
        self::assertTrue($php->ask($read));
    }

    /** Pairs of PHP's kind and the peer's in which no two may hold. */
    public static function exclusivePairs(): array
    {
        return ['lock' => ['lock', 'lock'], 'writers' => ['write', 'write']];
    }

    /** @dataProvider exclusivePairs */
    public function testContendersOfBothNeverOverlap(string $ours, string $theirs): void
    {
        $make = '$lock = ' . self::KINDS[$ours][0];
        $journal = Reaper::scratchFolder('journal') . '/turns';
        $starter = $this->participant("($make)->acquire()");
        $start = fn () => $this->participant($make, ['journal' => $journal]);
        $contenders = [$start(), $start()];
        foreach ($contenders as $contender) {
            $contender->begin(<<<'PHP'
                array_map(fn () => $lock->run(function () use ($zk, $journal) {
                    file_put_contents($journal, '(php', FILE_APPEND);
                    $zk->exists('/');
                    file_put_contents($journal, ')', FILE_APPEND);
                }), range(1, 50))
                PHP);
        }
        $this->tell('contend', $theirs, "50 $journal");
        $this->awaitEphemerals(4);

        $starter->run('$lock->release()');
        $this->answer();
        array_map(static fn ($contender) => $contender->result(), $contenders);

        $turns = file_get_contents($journal);
        self::assertMatchesRegularExpression('/^(\((php|peer)\)){150}$/', $turns);
        self::assertGreaterThan(1, substr_count($turns, '(php)(peer)') + substr_count($turns, '(peer)(php)'));
    }

    protected function ask(string $verb, string $kind, string $argument = ''): mixed
    {
        $this->tell($verb, $kind, $argument);
        return $this->answer();
    }

    protected function tell(string $verb, string $kind, string $argument = ''): void
    {
        self::$peer ??= new Process([...static::command(), $this->server->address]);
        self::$peer->writeLine("$verb $kind $this->path $argument");
    }

    protected function answer(): mixed
    {
        return json_decode(self::$peer->readLine(60.0), true, flags: JSON_THROW_ON_ERROR);
    }
}
