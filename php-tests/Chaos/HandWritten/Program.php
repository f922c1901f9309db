<?php

declare(strict_types=1);

namespace ZkRs\Tests\Chaos\HandWritten;

use ZkRs\Tests\Chaos\Contender;
use Zookeeper;
use ZookeeperException;

/**
 * A lock made with PECL's calls alone. On PECL it is safe for one reason: an expired client is dead, so a write
 * that succeeds through the client that took the lock was made under that lock.
 */
abstract class Program
{
    private const OPEN = [['perms' => Zookeeper::PERM_ALL, 'scheme' => 'world', 'id' => 'anyone']];

    /** The client that takes the lock, and through which its holder writes. */
    public Zookeeper $zk;

    public function __construct(protected string $host, protected string $parent)
    {
        $this->zk = $this->newClient();
    }

    /** Whether it has the lock now. It is asked again until it has, or until release() is called. */
    abstract public function tryLock(): bool;

    /** Gives up the lock, or the wait for it. */
    abstract public function release(): void;

    /** After an exception, which ends a tenure. The end of the session takes any node that is left. */
    public function startOver(): void
    {
        $this->zk->close();
        $this->zk->connect($this->host, null, Contender::TIMEOUT_MS);
    }

    /** Runs one step of the holder's work. */
    public function work(callable $step): void
    {
        $step();
    }

    protected function newClient(): Zookeeper
    {
        return new Zookeeper($this->host, null, Contender::TIMEOUT_MS);
    }

    protected function create(string $name, string $data = '', int $flags = 0): string
    {
        return $this->zk->create("$this->parent/$name", $data, self::OPEN, Zookeeper::EPHEMERAL | $flags);
    }

    protected function createUnlessTaken(string $name, string $data = ''): bool
    {
        try {
            return (bool) $this->create($name, $data);
        } catch (ZookeeperException $error) {
            return $error->getCode() === Zookeeper::NODEEXISTS ? false : throw $error;
        }
    }
}
