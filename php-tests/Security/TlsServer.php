<?php

declare(strict_types=1);

namespace ZkRs\Tests\Security;

use ZkRs\Tests\Harness\Ports;
use ZkRs\Tests\Harness\Server;
use ZkRs\Tests\Harness\Stoppable;

/** A running server with a TLS port beside the plain one, through which the harness watches it. */
final class TlsServer implements Stoppable
{
    /** The TLS port. */
    public readonly string $address;
    public readonly Server $plain;

    /** @param ?string $protocol `TLSv1.2` or `TLSv1.3`; by default the server chooses. */
    public function __construct(Authority $authority, bool $mutual, ?string $protocol = null, bool $expired = false)
    {
        $port = Ports::free();
        $this->address = "127.0.0.1:$port";
        $this->plain = new Server([
            'serverCnxnFactory' => 'org.apache.zookeeper.server.NettyServerCnxnFactory',
            'secureClientPortAddress' => '127.0.0.1',
            'secureClientPort' => $port,
            'ssl.keyStore.location' => Authority::save(...$authority->issue('server', $expired)),
            'ssl.trustStore.location' => Authority::save($authority->certificate),
            'ssl.clientAuth' => $mutual ? 'need' : 'none',
            'ssl.protocol' => $protocol,
            'ssl.enabledProtocols' => $protocol,
            'ssl.ciphersuites' => $protocol === 'TLSv1.3' ? 'TLS_AES_128_GCM_SHA256' : null,
        ], classPath: ['/usr/share/java/netty-codec.jar']);
        $this->plain->start();
    }

    public function stop(): void
    {
        $this->plain->stop();
    }
}
