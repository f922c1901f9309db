<?php

declare(strict_types=1);

namespace ZkRs\Tests\Chaos;

use Closure;
use Generator;
use ZkRs\Tests\Harness\Ensemble;
use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\Process;
use ZkRs\Tests\Harness\Proxy;
use ZkRs\Tests\Harness\Wait;

/** Causes the faults. The seed fixes their order, victims and lengths; the timing within them is the machine's. */
final class Nemesis
{
    private const STEPS = [Opcode::ANY_CREATE, Opcode::ANY_GET_CHILDREN, [Opcode::DELETE], [Opcode::MULTI]];
    /** In seconds: a cut that no session survives. */
    private const EXPIRING = 1.8 * Contender::TIMEOUT_MS / 1000;

    public function __construct(private Ensemble $ensemble, private Fleet $fleet, private History $history)
    {
    }

    public function rage(float $seconds, int $seed): void
    {
        $start = Wait::now();
        foreach ($this->schedule($seed) as [$name, $fault, $victims, $length]) {
            if (Wait::now() > $start + $seconds) {
                return;
            }
            $whom = count($victims) === 1 ? $victims[0] : count($victims) . ' contenders';
            printf("%6.1f s  %s, for %.1f s (%s)\n", Wait::now() - $start, $name, $length, $whom);
            $holders = $this->fleet->bait->lure(...$victims);
            $this->history->record('fault', name: $name);
            $fault($length, $victims[0], $holders[0] ?? null);
            $this->order($victims, 'heal');
            $this->ensemble->heal();
            $this->ensemble->start();
        }
    }

    /**
     * Deals from a shuffled deck, so that a short run meets most kinds of fault. Few of those end a holder's
     * session, which is what hand-written locks have to fear, so every fourth fault is one that does.
     */
    private function schedule(int $seed): Generator
    {
        mt_srand($seed);
        $faults = $this->faults();
        $names = $this->fleet->names();
        $dealt = 0;
        while (true) {
            $deck = array_keys($faults);
            shuffle($deck);
            foreach ($deck as $name) {
                if ($dealt++ % 3 === 0) {
                    yield $this->expiry(intdiv($dealt, 3));
                }
                // From well within a session timeout to well beyond it.
                $length = Contender::TIMEOUT_MS / 1000 * [0.3, 0.8, 1.3, 1.8, 1.8][mt_rand(0, 4)];
                yield [$name, $faults[$name], [$names[mt_rand(0, count($names) - 1)]], $length];
            }
        }
    }

    /** At one site, rivals take the locks meanwhile. At all of them, nobody does, and nodes can come back. */
    private function expiry(int $round): array
    {
        $sites = $round % 2 === 0 ? [Fleet::SITES[intdiv($round, 2) % count(Fleet::SITES)]] : Fleet::SITES;
        $victims = array_values(preg_grep('/@(' . implode('|', $sites) . ')$/', $this->fleet->names()));
        $name = count($sites) === 1 ? "expire a site's holders" : 'expire every session';
        return [$name, self::lasting(fn () => $this->order($victims, 'refuse')), $victims, self::EXPIRING];
    }

    /** @param list<string> $victims */
    private function order(array $victims, string $verb): void
    {
        $sites = array_map($this->fleet->siteOf(...), $victims);
        foreach (array_combine(array_map(spl_object_id(...), $sites), $sites) as $site) {
            $site->order($verb);
        }
    }

    /** @return array<string, Closure(float, string, ?int): mixed> Each gets a length, a contender and its pid. */
    private function faults(): array
    {
        $ensemble = $this->ensemble;
        $follower = static fn () => Wait::until($ensemble->followers(...), 'a follower')[0];
        return [
            'kill the leader' => self::lasting($ensemble->killLeader(...)),
            'lose the quorum' => self::lasting(static fn () => [$follower()->stop(), $ensemble->killLeader()]),
            'isolate the leader' => self::lasting(static fn () => $ensemble->isolate($ensemble->leader())),
            'isolate a follower' => self::lasting(static fn () => $ensemble->isolate($follower())),
            'cut the links between servers' => self::lasting(static fn () =>
                array_map(static fn (Proxy $link) => $link->cut(), $ensemble->linksOf($ensemble->leader()))),
            'pause the leader' => static function (float $length) use ($ensemble): void {
                $leader = $ensemble->leader()->process();
                self::lasting(static fn () => $leader->signal(Process::SIGSTOP))($length);
                $leader->signal(Process::SIGCONT);
            },
            'black-hole a site' => self::lasting(fn (string $who) => $this->fleet->siteOf($who)->order('blackHole')),
            'cut a site off' => self::lasting(fn (string $who) => $this->fleet->siteOf($who)->order('refuse')),
            'lose requests and replies' => $this->loseMessages(...),
            'pause a holder' => function (float $length, string $who, ?int $pid): void {
                self::lasting($this->signaller(Process::SIGSTOP))($length, $who, $pid);
                $this->signaller(Process::SIGCONT)($who, $pid);
            },
            'kill a holder' => self::lasting($this->signaller(Process::SIGKILL)),
        ];
    }

    private function loseMessages(float $length, string $who): void
    {
        $site = $this->fleet->siteOf($who);
        foreach (['dropReply', 'dropRequest', 'dropReply'] as $verb) {
            foreach (self::STEPS as $opcodes) {
                self::lasting(static fn () => $site->order($verb, $opcodes))($length / 12);
            }
        }
    }

    private function signaller(int $signal): Closure
    {
        return fn (string $who, ?int $pid) => $this->fleet->signal($who, $pid, $signal);
    }

    private static function lasting(Closure $strike): Closure
    {
        return static function (float $length, mixed ...$victim) use ($strike): void {
            $strike(...$victim);
            usleep((int) ($length * 1e6));
        };
    }
}
