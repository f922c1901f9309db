<?php

declare(strict_types=1);

namespace ZkRs\Tests\Harness\Proxy;

use RuntimeException;
use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\Record;
use ZkRs\Tests\Harness\Wait;

/** The proxy's process: relays frames between clients and a server, and takes orders on its input. */
final class Relay
{
    private const NO_TRAFFIC = ['requests' => [], 'roundTrips' => 0, 'connections' => 0, 'faults' => 0];

    /** @var ?resource */
    private $listener = null;
    /** @var resource */
    private $context;
    /** @var array<int, Link> Dropping a link closes its sockets. */
    private array $links = [];
    /** @var array<int, Fault> */
    private array $armed = [];
    private bool $blackHole = false;
    private float $delay = 0.0;
    /** @var array{requests: array<int, int>, roundTrips: int, connections: int, faults: int} */
    private array $traffic = self::NO_TRAFFIC;
    /** @var array<int, string> In hex, by session id. */
    private array $passwords = [];

    public function __construct(private string $listen, private string $upstream, private bool $raw)
    {
        $this->context = stream_context_create(['socket' => ['tcp_nodelay' => true, 'backlog' => 512]]);
    }

    public function run(): void
    {
        while (true) {
            $readable = $this->sleep();
            if (isset($readable['listener'])) {
                $this->accept();
            }
            foreach ($this->blackHole ? [] : array_keys($this->links) as $id) {
                $this->serve($id, isset($readable["client$id"]), isset($readable["server$id"]));
            }
            if (isset($readable['orders'])) {
                unset($readable);
                $order = hear();
                if ($order === null) {
                    return;
                }
                say($this->{$order[0]}(...$order[1]));
            }
            unset($readable);
        }
    }

    /** @return array<string, resource> */
    private function sleep(): array
    {
        $read = array_filter(['orders' => STDIN, 'listener' => $this->listener]);
        $write = [];
        $wake = Wait::now() + 60;
        foreach ($this->blackHole ? [] : $this->links as $id => $link) {
            $wake = $link->server === null || $link->isOver() ? 0.0 : $wake;
            foreach (array_filter(["client$id" => $link->client, "server$id" => $link->server]) as $key => $end) {
                if (!$end->ended && !$link->severed) {
                    $read[$key] = $end->socket;
                }
                if ($end->isCongested()) {
                    $write[] = $end->socket;
                }
                $wake = min($wake, $end->nextDue());
            }
        }
        $none = null;
        $micros = (int) ceil(max(0, $wake - Wait::now()) * 1e6);
        stream_select($read, $write, $none, intdiv($micros, 1_000_000), $micros % 1_000_000);
        return $read;
    }

    private function accept(): void
    {
        $socket = @stream_socket_accept($this->listener, 0);
        if ($socket) {
            $this->links[] = new Link(new End($socket));
            $this->traffic['connections']++;
        }
    }

    private function serve(int $id, bool $clientSpoke, bool $serverSpoke): void
    {
        $link = $this->links[$id];
        if ($link->server === null) {
            $socket = @stream_socket_client("tcp://$this->upstream", context: $this->context);
            if (!$socket) {
                unset($this->links[$id]);
                return;
            }
            $link->server = new End($socket);
        }
        foreach ($clientSpoke ? $link->client->read($this->raw) : [] as $frame) {
            if (!$link->severed && ($link->client->framesRead <= 1 || $this->passesRequest($link, $frame))) {
                $link->server->enqueue($frame, $this->delay);
            }
        }
        foreach ($serverSpoke ? $link->server->read($this->raw) : [] as $frame) {
            if (!$link->severed && ($this->raw || $this->passesReply($link, $frame))) {
                $link->client->enqueue($frame, $this->delay);
            }
        }
        $link->server->flush();
        $link->client->flush();
        if ($link->isOver()) {
            unset($this->links[$id]);
        }
    }

    private function passesRequest(Link $link, string $frame): bool
    {
        $header = new Record($frame, offset: 4);
        [$xid, $opcode] = [$header->int(), $header->int()];
        $this->traffic['requests'][$opcode] = ($this->traffic['requests'][$opcode] ?? 0) + 1;
        $fault = $this->takeFault($opcode, $frame);
        if ($fault?->kind === 'dropRequest') {
            $this->strike($link, $fault);
            return false;
        }
        if ($opcode !== Opcode::PING || $fault !== null) {
            $this->traffic['roundTrips'] += (int) ($link->pending === []);
            $link->pending[$xid] = $fault ?? $link->pending[$xid] ?? null;
        }
        return true;
    }

    private function passesReply(Link $link, string $frame): bool
    {
        if ($link->server?->framesRead === 1) {
            $handshake = new Record($frame, offset: 12);
            $this->passwords[$handshake->long()] = bin2hex((string) $handshake->buffer());
            unset($this->passwords[0]);
            return true;
        }
        $xid = (new Record($frame, offset: 4))->int();
        if (isset($link->pending[$xid])) {
            $this->strike($link, $link->pending[$xid]);
        }
        unset($link->pending[$xid]);
        if ($link->held !== null) {
            $link->held[] = $frame;
        }
        return $link->held === null && !$link->severed;
    }

    private function takeFault(int $opcode, string $frame): ?Fault
    {
        foreach ($this->armed as $index => $fault) {
            if ($fault->matches($opcode, $frame)) {
                unset($this->armed[$index]);
                return $fault;
            }
        }
        return null;
    }

    private function strike(Link $link, Fault $fault): void
    {
        $this->traffic['faults']++;
        if ($fault->kind === 'hold') {
            $link->held ??= [];
        } else {
            $link->severed = true;
        }
        if ($fault->thenRefuse) {
            $this->stopListening();
        }
    }

    private function stopListening(): void
    {
        if ($this->listener !== null) {
            fclose($this->listener);
            $this->listener = null;
        }
    }

    // The orders, which Proxy documents.

    private function cut(): void
    {
        $this->links = [];
    }

    private function refuse(): void
    {
        $this->stopListening();
        $this->cut();
    }

    private function blackHole(): void
    {
        $this->blackHole = true;
    }

    private function heal(): void
    {
        $this->listener ??= @stream_socket_server("tcp://$this->listen", $code, $error, context: $this->context)
            ?: throw new RuntimeException("cannot listen on $this->listen: $error");
        [$this->blackHole, $this->delay, $this->armed] = [false, 0.0, []];
        $this->release();
    }

    /** @param list<int> $opcodes */
    private function arm(string $kind, array $opcodes, string $containing, bool $thenRefuse): void
    {
        $this->armed[] = new Fault($kind, $opcodes, $containing, $thenRefuse);
    }

    private function release(): void
    {
        foreach ($this->links as $link) {
            $link->client->enqueue(implode('', $link->held ?? []), 0.0);
            $link->held = null;
        }
    }

    private function delay(float $seconds): void
    {
        $this->delay = $seconds;
    }

    /** @return array<string, mixed> */
    private function traffic(): array
    {
        return $this->traffic;
    }

    private function resetCounts(): void
    {
        $this->traffic = self::NO_TRAFFIC;
    }

    /** @return array<int, string> */
    private function passwords(): array
    {
        return $this->passwords;
    }
}
