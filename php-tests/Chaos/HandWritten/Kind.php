<?php

declare(strict_types=1);

namespace ZkRs\Tests\Chaos\HandWritten;

/** The ways in which programs for PECL's extension build a lock. */
enum Kind: string
{
    case WatchingQueue = 'watching-queue';
    case PollingQueue = 'polling-queue';
    case PlainNode = 'plain-node';
    case OldestNode = 'oldest-node';
    case PollingLeader = 'polling-leader';
    case Symfony = 'symfony';
    case ReplacedInCallback = 'replaced-in-callback';
    case ReplacedLater = 'replaced-later';

    /** The parent of its lock's nodes. */
    public function parent(): string
    {
        return "/chaos/$this->value";
    }

    /** The node that its lock protects. */
    public function balance(): string
    {
        return "/chaos/balances/$this->value";
    }

    public function program(string $host): Program
    {
        return match ($this) {
            self::WatchingQueue => new WatchingQueue($host, $this->parent()),
            self::PollingQueue => new PollingQueue($host, $this->parent()),
            self::PlainNode => new PlainNode($host, $this->parent()),
            self::OldestNode => new OldestNode($host, $this->parent()),
            self::PollingLeader => new PollingLeader($host, $this->parent()),
            self::Symfony => new SymfonyLock($host, $this->parent()),
            self::ReplacedInCallback => new ReplacingClient($host, $this->parent(), inCallback: true),
            self::ReplacedLater => new ReplacingClient($host, $this->parent(), inCallback: false),
        };
    }
}
