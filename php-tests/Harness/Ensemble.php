<?php

declare(strict_types=1);

namespace ZkRs\Tests\Harness;

use LogicException;

/** Three real servers that form a quorum. */
final class Ensemble implements Stoppable
{
    private const IDS = [1, 2, 3];

    /** @var array<int, Server> By server id, from 1. */
    public readonly array $servers;
    /** @var list<array{ends: list<Server>, proxy: Proxy}> */
    private array $links = [];

    /**
     * Prepares the servers; start() runs them.
     *
     * @param array<string, scalar|null> $config Lines of zoo.cfg, as for Server.
     * @param list<string> $jvm
     * @param bool $partitionable Leads the links between the servers through proxies, for isolate().
     */
    public function __construct(array $config = [], array $jvm = [], bool $partitionable = false)
    {
        $config += ['initLimit' => 25, 'syncLimit' => 10, 'clientPort' => null, 'clientPortAddress' => null];
        $ports = [];
        foreach (self::IDS as $id) {
            [$quorum, $election, $client] = $ports[$id] = [Ports::free(), Ports::free(), Ports::free()];
            $host = $partitionable ? "peer$id" : '127.0.0.1';
            $config["server.$id"] = "$host:$quorum:$election;127.0.0.1:$client";
        }
        $servers = [];
        foreach (self::IDS as $id) {
            $flags = $partitionable ? [...$jvm, '-Djdk.net.hosts.file=' . self::writeHostsFile($id)] : $jvm;
            $servers[$id] = new Server($config, $flags, port: $ports[$id][2]);
            file_put_contents("{$servers[$id]->folder}/myid", "$id\n");
        }
        $this->servers = $servers;
        foreach ($partitionable ? self::IDS : [] as $from) {
            foreach (array_diff(self::IDS, [$from]) as $to) {
                foreach (array_slice($ports[$to], 0, 2) as $port) {
                    $proxy = new Proxy("127.0.0.1:$port", raw: true, listen: self::route($from, $to) . ":$port");
                    $this->links[] = ['ends' => [$servers[$from], $servers[$to]], 'proxy' => $proxy];
                }
            }
        }
    }

    /** The connection string of all three. */
    public function address(): string
    {
        return implode(',', array_column($this->servers, 'address'));
    }

    /** Runs the servers that are down, and waits until all three serve. */
    public function start(): self
    {
        foreach ($this->servers as $server) {
            if (!$server->isRunning()) {
                $server->launch();
            }
        }
        foreach ($this->servers as $id => $server) {
            Wait::until(
                static fn (): bool => $server->isRunning()
                    ? in_array($server->mode(), ['leader', 'follower'], true)
                    : throw $server->process()->failure('ended'),
                "server $id to join the quorum",
                60.0,
            );
        }
        return $this;
    }

    /** Waits until there is exactly one leader. */
    public function leader(): Server
    {
        return Wait::until(function (): ?Server {
            $leaders = $this->inMode('leader');
            return count($leaders) === 1 ? $leaders[0] : null;
        }, 'a leader');
    }

    /** @return list<Server> Those that follow now. */
    public function followers(): array
    {
        return $this->inMode('follower');
    }

    /** Kills the leader and gives it; start() brings it back. */
    public function killLeader(): Server
    {
        $leader = $this->leader();
        $leader->stop();
        return $leader;
    }

    /** Black-holes the links between this server and the others. Its clients still reach it. */
    public function isolate(Server $server): void
    {
        array_map(static fn (Proxy $link) => $link->blackHole(), $this->linksOf($server));
    }

    /** @return list<Proxy> The quorum and election links from and to a server. */
    public function linksOf(Server $server): array
    {
        $links = array_filter($this->links, static fn (array $link): bool => in_array($server, $link['ends'], true));
        return array_column($links, 'proxy') ?: throw new LogicException('the ensemble is not partitionable');
    }

    public function heal(): void
    {
        array_map(static fn (Proxy $link) => $link->heal(), array_column($this->links, 'proxy'));
    }

    public function restart(): void
    {
        array_map(static fn (Server $server) => $server->stop(), $this->servers);
        $this->start();
    }

    public function stop(): void
    {
        foreach ([...$this->servers, ...array_column($this->links, 'proxy')] as $part) {
            $part->stop();
        }
    }

    /** @return list<Server> */
    private function inMode(string $mode): array
    {
        return array_values(array_filter($this->servers, static fn (Server $one): bool => $one->mode() === $mode));
    }

    /**
     * Servers tell each other their own address, so different ports in each zoo.cfg would not keep
     * them on the proxies. Names do: each JVM resolves a peer to the proxy for that pair.
     */
    private static function writeHostsFile(int $from): string
    {
        $lines = '127.0.0.1 localhost ' . gethostname() . "\n";
        foreach (self::IDS as $to) {
            $lines .= self::route($from, $to) . " peer$to\n";
        }
        $file = Reaper::scratchFolder('hosts') . '/hosts';
        file_put_contents($file, $lines);
        return $file;
    }

    private static function route(int $from, int $to): string
    {
        return $from === $to ? '127.0.0.1' : "127.0.$from.$to";
    }
}
