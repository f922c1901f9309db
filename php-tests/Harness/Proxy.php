<?php

declare(strict_types=1);

namespace ZkRs\Tests\Harness;

/**
 * A faulty link to a server. It runs in a process of its own (Proxy\Relay), so it works while the
 * test is blocked in a call. Each verb has taken effect when it returns.
 *
 * Verbs that pick a request take its opcodes (none: any but a ping) and text that it must contain.
 */
final class Proxy implements Stoppable
{
    /** What clients connect to. */
    public readonly string $address;
    private PhpProcess $relay;

    /** @param bool $raw Passes bytes on without reading frames, for TLS and links between servers. */
    public function __construct(private string $upstream, bool $raw = false, ?string $listen = null)
    {
        $this->address = $listen ?? '127.0.0.1:' . Ports::free();
        $this->relay = new PhpProcess(
            '(new ' . Proxy\Relay::class . '($listen, $upstream, $raw))->run();',
            ['listen' => $this->address, 'upstream' => $upstream, 'raw' => $raw],
            ['memory_limit' => -1],
            extensions: [],
        );
        $this->heal();
    }

    /** Closes the current connections. New ones work. */
    public function cut(): void
    {
        $this->order('cut');
    }

    /** Closes the current connections and refuses new ones, until heal(). */
    public function refuse(): void
    {
        $this->order('refuse');
    }

    /** Lets nothing through, not even a close, on old and new connections. heal() delivers it late. */
    public function blackHole(): void
    {
        $this->order('blackHole');
    }

    /** Ends every fault and delay. */
    public function heal(): void
    {
        $this->order('heal');
    }

    /**
     * Lets the next such request reach the server, then cuts in place of its reply.
     *
     * @param int|list<int> $opcodes
     * @param bool $thenRefuse Also refuses connections from then on.
     */
    public function dropReply(int|array $opcodes = [], string $containing = '', bool $thenRefuse = false): void
    {
        $this->order('arm', 'dropReply', (array) $opcodes, $containing, $thenRefuse);
    }

    /**
     * Cuts in place of passing on the next such request.
     *
     * @param int|list<int> $opcodes
     */
    public function dropRequest(int|array $opcodes = [], string $containing = '', bool $thenRefuse = false): void
    {
        $this->order('arm', 'dropRequest', (array) $opcodes, $containing, $thenRefuse);
    }

    /**
     * Keeps back the reply to the next such request, and all that follows it on its connection.
     *
     * @param int|list<int> $opcodes
     */
    public function holdReplies(int|array $opcodes = [], string $containing = ''): void
    {
        $this->order('arm', 'hold', (array) $opcodes, $containing, false);
    }

    public function releaseReplies(): void
    {
        $this->order('release');
    }

    /** Adds this much in each direction. */
    public function delay(float $seconds): void
    {
        $this->order('delay', $seconds);
    }

    /** How many drops and holds have happened. */
    public function faults(): int
    {
        return $this->order('traffic')['faults'];
    }

    /** @param int|list<int> $opcodes None counts all but pings. */
    public function requests(int|array $opcodes = []): int
    {
        $counts = $this->requestsByOpcode();
        return array_sum($opcodes === []
            ? array_diff_key($counts, [Opcode::PING => 0])
            : array_intersect_key($counts, array_flip((array) $opcodes)));
    }

    /** @return array<int, int> */
    public function requestsByOpcode(): array
    {
        return $this->order('traffic')['requests'];
    }

    /** Requests that were sent while their connection awaited no reply. Pings and handshakes aside. */
    public function roundTrips(): int
    {
        return $this->order('traffic')['roundTrips'];
    }

    /** How many connections were accepted. */
    public function connections(): int
    {
        return $this->order('traffic')['connections'];
    }

    /** Sets the counts above to zero. */
    public function resetCounts(): void
    {
        $this->order('resetCounts');
    }

    /** @return list<int> Every session that was granted through this proxy, oldest first. */
    public function sessions(): array
    {
        return array_keys($this->order('passwords'));
    }

    /**
     * Expires sessions, without needing their owner to tell the password.
     *
     * @param ?list<int> $sessions By default all that were seen so far.
     */
    public function expireSessions(?array $sessions = null): void
    {
        $passwords = $this->order('passwords');
        foreach ($sessions ?? array_keys($passwords) as $sessionId) {
            Wire::expire($this->upstream, $sessionId, (string) hex2bin($passwords[$sessionId]));
        }
    }

    public function stop(): void
    {
        $this->relay->stop();
    }

    private function order(string $verb, mixed ...$arguments): mixed
    {
        return $this->relay->ask([$verb, $arguments]);
    }
}
