<?php

declare(strict_types=1);

namespace ZkRs\Tests\Harness\Proxy;

/** One relayed connection. */
final class Link
{
    /** Null while a black hole keeps the connection from reaching the server. */
    public ?End $server = null;
    /** @var array<int, ?Fault> By xid, the requests that await a reply, with the fault meant for it. */
    public array $pending = [];
    /** @var ?list<string> Replies that are being kept back. */
    public ?array $held = null;
    /** A fault has struck: nothing more is taken in, and the link closes once drained. */
    public bool $severed = false;

    public function __construct(public readonly End $client)
    {
    }

    /** What was sent before a close still arrives, as on a real link. */
    public function isOver(): bool
    {
        if ($this->server === null) {
            return false;
        }
        return $this->severed
            ? $this->client->isDrained() && $this->server->isDrained()
            : ($this->client->ended && $this->server->isDrained())
                || ($this->server->ended && $this->client->isDrained() && $this->held === null);
    }
}
