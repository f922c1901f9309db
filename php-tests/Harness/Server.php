<?php

declare(strict_types=1);

namespace ZkRs\Tests\Harness;

use RuntimeException;

/** A real ZooKeeper server on loopback, and its own account of its clients. */
final class Server implements Stoppable
{
    private const DEBIAN_CLASS_PATH = '/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar';
    private const QUICK_START = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-Xms64m'];

    private static ?self $shared = null;

    public readonly int $port;
    /** `127.0.0.1:port` */
    public readonly string $address;
    /** Holds zoo.cfg and the data. */
    public readonly string $folder;
    private ?Process $process = null;

    /**
     * Prepares a server; start() runs it.
     *
     * @param array<string, scalar|null> $config Lines of zoo.cfg, over the defaults. Null removes one.
     * @param list<string> $jvm More flags for java.
     * @param list<string> $classPath More jars, after those of ZK_CLASSPATH or else Debian's.
     * @param bool $quickStart False keeps the JVM's optimising compiler, for benchmarks.
     */
    public function __construct(
        array $config = [],
        private array $jvm = [],
        private array $classPath = [],
        private bool $quickStart = true,
        ?int $port = null,
    ) {
        $this->port = $port ?? Ports::free();
        $this->address = "127.0.0.1:$this->port";
        $this->folder = Reaper::scratchFolder('zookeeper');
        $config += [
            'clientPortAddress' => '127.0.0.1',
            'clientPort' => $this->port,
            'dataDir' => $this->folder,
            'tickTime' => 200,
            'maxSessionTimeout' => 60_000,
            'maxClientCnxns' => 0,
            'forceSync' => 'no',
            'preAllocSize' => 1024,
            'admin.enableServer' => 'false',
            '4lw.commands.whitelist' => '*',
        ];
        $lines = '';
        foreach ($config as $name => $value) {
            $lines .= $value === null ? '' : "$name=" . (is_bool($value) ? var_export($value, true) : $value) . "\n";
        }
        file_put_contents("$this->folder/zoo.cfg", $lines);
    }

    /** The server of all tests that neither stop it nor need it to themselves. */
    public static function shared(): self
    {
        return (self::$shared ??= new self())->start();
    }

    /** Runs the server, unless it runs already, and waits until it serves. */
    public function start(): self
    {
        if (!$this->isRunning()) {
            $this->launch();
            Wait::until(
                fn (): bool => $this->isRunning()
                    ? $this->mode() !== null
                    : throw $this->process->failure('ended; is the zookeeper package installed?'),
                "ZooKeeper to serve on $this->address",
                60.0,
            );
        }
        return $this;
    }

    /** Runs the server without waiting: a member of an ensemble cannot serve alone. */
    public function launch(): void
    {
        $this->stop();
        $this->process = new Process([
            'java',
            ...($this->quickStart ? self::QUICK_START : []),
            '-XX:-UsePerfData',
            '-Dzookeeper.extendedTypesEnabled=true',
            '-Dzookeeper.jmx.log4j.disable=true',
            '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn',
            ...$this->jvm,
            '-cp',
            implode(':', [getenv('ZK_CLASSPATH') ?: self::DEBIAN_CLASS_PATH, ...$this->classPath]),
            'org.apache.zookeeper.server.quorum.QuorumPeerMain',
            "$this->folder/zoo.cfg",
        ], talks: false);
    }

    /** Kills the server. Its data, sessions included, stays for the next start. */
    public function stop(): void
    {
        $this->process?->stop();
    }

    public function restart(): void
    {
        $this->stop();
        $this->start();
    }

    /** Replaces the server by an empty one on the same port. */
    public function wipe(): void
    {
        $this->stop();
        array_map('unlink', glob("$this->folder/version-2/*") ?: []);
        $this->start();
    }

    public function isRunning(): bool
    {
        return $this->process?->isRunning() ?? false;
    }

    /** The JVM, for its pid, signals and log. */
    public function process(): Process
    {
        return $this->process ?? throw new RuntimeException('the server was never started');
    }

    /** Takes what ZooKeeper::getClientId() gives. */
    public function expire(int $sessionId, string $password): void
    {
        Wire::expire($this->address, $sessionId, $password);
    }

    /** `standalone`, `leader`, `follower` or `read-only`; null while it does not serve. */
    public function mode(): ?string
    {
        try {
            return preg_match('/^Mode: (\S+)/m', $this->ask('srvr'), $match) ? $match[1] : null;
        } catch (RuntimeException) {
            return null;
        }
    }

    /** @return array<int, array<string, string>> By session id, the fields of `cons`: `to`, `recved`… */
    public function connections(): array
    {
        preg_match_all('/\((.*sid=0x(\w+).*)\)/', $this->ask('cons'), $lines, PREG_SET_ORDER);
        $connections = [];
        foreach ($lines as [, $fields, $session]) {
            preg_match_all('/(\w+)=([^,]*)/', $fields, $pairs);
            $connections[self::sessionId($session)] = array_combine($pairs[1], $pairs[2]);
        }
        return $connections;
    }

    /** @return list<int> The living sessions, connected or not. In an ensemble, ask the leader. */
    public function sessions(): array
    {
        preg_match_all('/^\t0x(\w+)$/m', explode('ephemeral nodes dump', $this->ask('dump'))[0], $ids);
        return array_values(array_unique(array_map(self::sessionId(...), $ids[1])));
    }

    /** @return array<int, list<string>> Paths by session id. */
    public function ephemerals(): array
    {
        return self::pathsBySession(explode('ephemeral nodes dump', $this->ask('dump'))[1]);
    }

    /** @return array<int, list<string>> Paths by session id. The server leaves out watches on children. */
    public function watches(): array
    {
        return self::pathsBySession($this->ask('wchc'));
    }

    /** @return array<string, string> The figures of `mntr`, such as `zk_watch_count`. */
    public function metrics(): array
    {
        preg_match_all('/^(\S+)\t(.*)$/m', $this->ask('mntr'), $pairs);
        return array_combine($pairs[1], $pairs[2]);
    }

    /** The answer to a four-letter word. */
    public function ask(string $word): string
    {
        // From an address of its own, so that it neither meets nor adds to the clients' maxClientCnxns.
        $from = stream_context_create(['socket' => ['bindto' => '127.0.0.2:0']]);
        $socket = @stream_socket_client("tcp://$this->address", $code, $error, context: $from)
            ?: throw new RuntimeException("cannot connect to $this->address: $error");
        // A server that is still starting can leave a question unanswered for good.
        stream_set_timeout($socket, $word === 'srvr' ? 1 : (int) Wait::PATIENCE);
        @fwrite($socket, $word);
        return (string) @stream_get_contents($socket);
    }

    /** @return array<int, list<string>> */
    private static function pathsBySession(string $report): array
    {
        $paths = [];
        $session = 0;
        foreach (explode("\n", $report) as $line) {
            if (preg_match('/^0x(\w+):?$/', $line, $match)) {
                $session = self::sessionId($match[1]);
            } elseif (str_starts_with($line, "\t/")) {
                $paths[$session][] = substr($line, 1);
            }
        }
        return $paths;
    }

    private static function sessionId(string $hex): int
    {
        return (new Record((string) hex2bin(str_pad($hex, 16, '0', STR_PAD_LEFT))))->long();
    }
}
