<?php

declare(strict_types=1);

namespace ZkRs\Tests\Chaos;

use ZkRs\Tests\Harness\Ensemble;
use ZkRs\Tests\Harness\Proxy;

/** A place where clients run, with a link of its own to each server. */
final class Site
{
    /** @var list<Proxy> */
    private array $links = [];

    public function __construct(Ensemble $ensemble)
    {
        foreach ($ensemble->servers as $server) {
            $this->links[] = new Proxy($server->address);
        }
    }

    public function address(): string
    {
        return implode(',', array_column($this->links, 'address'));
    }

    /** Gives the same order to each of the links. */
    public function order(string $verb, mixed ...$arguments): void
    {
        array_map(static fn (Proxy $link) => $link->$verb(...$arguments), $this->links);
    }
}
