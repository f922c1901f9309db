<?php

declare(strict_types=1);

namespace ZkRs\Tests\Threads;

use ZkRs\Tests\Harness\ProcFs;
use ZkRs\Tests\Harness\Proxy;
use ZkRs\Tests\Security\Authority;
use ZkRs\Tests\Security\TlsServer;

/** Many threads write to one socket and take turns at reading it. Each gets its own replies and events. */
final class ConnectionCheck extends ThreadsTestCase
{
    private const PAGE = __DIR__ . '/pages/own-replies.php';
    private const REQUESTS = 600;

    public function testRepliesReachTheirThreadsAndNoDescriptorIsLeft(): void
    {
        $this->startApache(['host' => $this->server->address, 'options' => []]);
        $this->openRequests(1)[0]->run('$zk->sync("/");');
        [$child] = $this->apache->childPids();
        $descriptors = static fn (): int => count(ProcFs::descriptors($child));
        $before = $descriptors();

        self::assertSame([200 => self::REQUESTS], $this->visitors(self::PAGE, self::REQUESTS)->answers());

        $most = $before + self::THREADS;
        $this->eventually(static fn (): bool => $descriptors() <= $most, 'one more descriptor per thread at most');
    }

    /**
     * @testWith [false]
     *           [true]
     */
    public function testRepliesReachTheirThreadsWhileTheConnectionBreaksAgainAndAgain(bool $overTls): void
    {
        [$upstream, $options] = [$this->server->address, []];
        if ($overTls) {
            $server = $this->own(new TlsServer($authority = new Authority('company'), mutual: false));
            $this->useServer($server->plain);
            [$upstream, $options] = [$server->address, ['tls_ca' => Authority::save($authority->certificate)]];
        }
        $link = $this->own(new Proxy($upstream, raw: true));
        $this->startApache(['host' => $link->address, 'options' => $options + ['connect_timeout' => 20_000]]);
        $visitors = $this->visitors(self::PAGE, 100 * self::REQUESTS);

        // The parent's stat counts each create and each delete.
        $requests = fn (): int => intdiv($this->observer->exists($this->root)['cversion'], 2);
        for ($cuts = 0; $cuts < 10; $cuts++) {
            $next = $requests() + self::REQUESTS / 10;
            $this->eventually(static fn (): bool => $requests() >= $next, 'requests to go on');
            $link->cut();
        }

        $answers = $visitors->finish();
        self::assertSame([], array_diff_key($answers, [200 => true, '200 outcome unknown' => true]));
        self::assertLessThanOrEqual($cuts * self::THREADS, $answers['200 outcome unknown'] ?? 0);
    }
}
