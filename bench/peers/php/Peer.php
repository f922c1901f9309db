<?php

declare(strict_types=1);

namespace ZkRs\Bench\Php;

use RuntimeException;
use Throwable;
use ZkRs\Bench\Tree;
use ZkRs\Tests\Harness\Opcode;

/** The worker of a contender that runs inside PHP. bench/README.md has the protocol. */
final class Peer
{
    /** @var list<int> */
    private array $stamps = [];
    private string $address = '';
    private ?Client $client = null;

    /** @param class-string<ZkRsClient|PeclClient|FloorClient> $class */
    public function __construct(private string $class)
    {
    }

    public function serve(): void
    {
        echo 'connect get exists set children many lock ', $this->class::moreVerbs(), "\n";
        while (($line = fgets(STDIN)) !== false) {
            $words = explode(' ', trim($line));
            $answer = count($words) === 4
                ? $this->run($words[0], (int) $words[1], $words[2], (int) $words[3])
                : implode(' ', $this->stamps);
            echo "$answer\n";
        }
    }

    private function run(string $verb, int $count, string $path, int $n): int
    {
        if (str_starts_with($verb, 'connect')) {
            $this->reconnect($path, $verb === 'connect-tls' ? (string) getenv('BENCH_CA') : null);
            return $n;
        }
        $client = $this->client ?? throw new RuntimeException('not connected');
        $children = in_array($verb, ['many', 'small', 'multi', 'watch'], true) ? Tree::children($path, $n) : [];
        if ($verb === 'contend' || $verb === 'poll') {
            return $this->contend($count, $path, $n, polls: $verb === 'poll');
        }
        if ($verb === 'watch' && $client instanceof WatchingClient) {
            $client->watch($children);
            echo "armed\n";
            $this->stamps = [$client->awaitChanges($n)];
            return $n;
        }
        $step = $client->step($verb, $path, $n, $children);
        [$result, $stamps] = [-1, [(int) hrtime(true)]];
        for (; $count > 0; $count--) {
            $result = $step();
            $stamps[] = (int) hrtime(true);
        }
        $this->stamps = $stamps;
        return $result;
    }

    private function open(string $address, ?string $authority): Client
    {
        return match ($this->class) {
            ZkRsClient::class => new ZkRsClient($address, $authority),
            PeclClient::class => new PeclClient($address),
            default => new FloorClient($address),
        };
    }

    private function reconnect(string $address, ?string $authority): void
    {
        $this->client?->close();
        // Compiling PHP is no part of connecting.
        array_map('class_exists', [FloorWire::class, Opcode::class, $this->class]);
        $start = (int) hrtime(true);
        [$this->address, $this->client] = [$address, $this->open($address, $authority)];
        $this->client->step('exists', '/', 0, [])();
        $this->stamps = [$start, (int) hrtime(true)];
    }

    /** PHP has no threads, so each waiter is a process. */
    private function contend(int $turns, string $path, int $waiters, bool $polls): int
    {
        $pipes = [];
        for ($waiter = 0; $waiter < $waiters; $waiter++) {
            $pair = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0);
            [$ours, $theirs] = $pair === false ? throw new RuntimeException('no socket pair') : $pair;
            $pid = pcntl_fork();
            if ($pid === 0) {
                $this->takeTurns($turns, $path, $polls, $theirs);
            }
            fclose($theirs);
            $pipes[$pid] = $ours;
        }
        $this->stamps = [];
        foreach ($pipes as $pipe) {
            array_push($this->stamps, ...array_map('intval', explode(' ', (string) fgets($pipe))));
        }
        foreach ($pipes as $pid => $pipe) {
            fwrite($pipe, "\n");
            $status = 0;
            // @mago-expect analysis:mixed-assignment
            pcntl_waitpid($pid, $status);
        }
        return intdiv(count($this->stamps), $turns);
    }

    /** @param resource $parent */
    private function takeTurns(int $turns, string $path, bool $polls, mixed $parent): void
    {
        try {
            $client = $this->open($this->address, null);
            $acquire = $polls && $client instanceof ExtensionClient ? $client->poll(...) : $client->acquire(...);
            $stamps = [];
            for (; $turns > 0; $turns--) {
                $release = $acquire($path);
                $stamps[] = (int) hrtime(true);
                $release();
            }
            fwrite($parent, implode(' ', $stamps) . "\n");
            // Ending takes processor time, which must not fall into the others' turns.
            fgets($parent);
            $client->close();
        } catch (Throwable $failure) {
            fwrite(STDERR, "$failure\n");
        }
        // At an orderly exit, PECL would close the session that it inherited.
        posix_kill(posix_getpid(), SIGKILL);
    }
}
