<?php

declare(strict_types=1);

namespace ZkRs\Bench;

/** The way from a client to its server. */
enum Link
{
    case Loopback;
    /** A proxy adds 1 ms to each round trip. */
    case Delayed;
    case Tls;

    public function connectVerb(): string
    {
        return $this === self::Tls ? 'connect-tls' : 'connect';
    }
}
