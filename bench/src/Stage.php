<?php

declare(strict_types=1);

namespace ZkRs\Bench;

use ZkRs\Tests\Harness\Ports;
use ZkRs\Tests\Harness\Proxy;
use ZkRs\Tests\Harness\Server;
use ZkRs\Tests\Harness\Stoppable;
use ZkRs\Tests\Security\Authority;

/** The servers and the workers of one run, each started when it is first needed. */
final class Stage
{
    /** A collector without threads of its own, since the client and the server compete for the cores. */
    public const JVM = ['-XX:+UseSerialGC', '-Xms1g', '-Xmx3g', '-XX:-UsePerfData'];
    /** A snapshot in the middle of a round would be charged to whoever ran then. */
    private const NO_SNAPSHOTS = ['-Dzookeeper.snapCount=2000000000', '-Dzookeeper.snapSizeLimitInKb=-1'];
    private const ONE_WAY_DELAY = 0.0005;

    public readonly string $authorityFile;
    private Authority $authority;
    private int $tlsPort;
    private ?Server $server = null;
    private ?Server $tlsServer = null;
    private ?Proxy $proxy = null;
    /** @var array<string, Tree> */
    private array $trees = [];
    /** @var array<string, Worker> */
    private array $workers = [];
    /** @var list<Stoppable> */
    private array $props = [];

    public function __construct(private string $buildFolder, public readonly bool $quick)
    {
        $this->authority = new Authority('benchmark');
        $this->authorityFile = Authority::save($this->authority->certificate);
        $this->tlsPort = Ports::free();
    }

    /** TLS needs a server of its own: it takes Netty, which would then serve the plain port too. */
    public function server(Link $link = Link::Loopback): Server
    {
        return $link !== Link::Tls ? $this->server ??= self::start([]) : $this->tlsServer ??= self::start([
            'serverCnxnFactory' => 'org.apache.zookeeper.server.NettyServerCnxnFactory',
            'secureClientPortAddress' => '127.0.0.1',
            'secureClientPort' => $this->tlsPort,
            'ssl.keyStore.location' => Authority::save(implode('', $this->authority->issue('server'))),
            'ssl.trustStore.location' => $this->authorityFile,
            'ssl.clientAuth' => 'none',
        ]);
    }

    public function address(Link $link = Link::Loopback): string
    {
        $direct = $this->server($link)->address;
        if ($link === Link::Delayed && $this->proxy === null) {
            $this->proxy = new Proxy($direct, raw: true);
            $this->proxy->delay(self::ONE_WAY_DELAY);
        }
        return match ($link) {
            Link::Loopback => $direct,
            Link::Delayed => $this->proxy->address ?? $direct,
            Link::Tls => "127.0.0.1:$this->tlsPort",
        };
    }

    public function tree(Link $link = Link::Loopback): Tree
    {
        $address = $this->server($link)->address;
        return $this->trees[$address] ??= new Tree($address);
    }

    /** @return list<Worker> Those that know the verb and the link, each with a new session. */
    public function workers(string $verb, Link $link = Link::Loopback): array
    {
        $able = [];
        foreach (Contender::available() as $contender) {
            $worker = $this->workers[$contender->value] ??= $this->newWorker($contender);
            if ($worker->knows($verb) && $worker->knows($link->connectVerb())) {
                $worker->time($link->connectVerb(), 1, $this->address($link), 0);
                $able[] = $worker;
            }
        }
        return $able;
    }

    public function newWorker(Contender $contender): Worker
    {
        return new Worker($contender, $this->buildFolder, $this->authorityFile);
    }

    /** Has it stopped when the row ends. */
    public function keepForRow(Stoppable $prop): void
    {
        $this->props[] = $prop;
    }

    public function endRow(): void
    {
        while (($prop = array_pop($this->props)) !== null) {
            $prop->stop();
        }
    }

    /** @param array<string, scalar> $config */
    private static function start(array $config): Server
    {
        $jvm = [...self::JVM, ...self::NO_SNAPSHOTS];
        $config += ['tickTime' => 2000, 'preAllocSize' => 65536];
        return (new Server($config, $jvm, ['/usr/share/java/netty-codec.jar'], quickStart: false))->start();
    }
}
