<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\Ports;
use ZkRs\Tests\Harness\Process;
use ZkRs\Tests\Harness\Proxy;
use ZkRs\Tests\Harness\Reaper;
use ZkRs\Tests\Harness\TestCase;

/** From a server's name or address to a socket. */
final class AddressTest extends TestCase
{
    private string $addressFile;

    public function testServerIsReachedOverIpv6(): void
    {
        $proxy = $this->proxyOn('[::1]:' . Ports::free());

        $this->connect($proxy->address)->set($this->root, 'over IPv6');

        self::assertSame('over IPv6', $this->observer->get($this->root));
        self::assertSame(1, $proxy->requests(Opcode::SET_DATA));
    }

    public function testNameIsResolvedAgainOnAReconnect(): void
    {
        $port = Ports::free();
        [$old, $new] = [$this->proxyOn("127.0.0.1:$port"), $this->proxyOn("127.0.0.2:$port")];
        $child = $this->withOwnResolver($port, <<<'PHP'
            $zk = new ZooKeeper($host);
            while (hear()) {
                $zk->get($root);
                say($zk->getSessionId());
            }
            PHP);
        $session = $child->ask();

        file_put_contents($this->addressFile, '127.0.0.2');
        $old->refuse();

        self::assertSame($session, $child->ask());
        self::assertSame([[$session], [$session]], [$old->sessions(), $new->sessions()]);
    }

    public function testChildThatIsForkedDuringALookupCanResolveNames(): void
    {
        $this->observer->set($this->root, 'answered');

        $parent = $this->withOwnResolver($this->server->port, <<<'PHP'
            $zk = new ZooKeeper($host);
            ZkRs\Tests\Harness\Wait::until(fn () => file_exists(getenv('MARK_FILE')), 'the lookup to begin');
            pcntl_fork() === 0 ? say($zk->get($root)) : pcntl_wait($status);
            PHP);

        self::assertSame('answered', $parent->receive());
    }

    private function proxyOn(string $address): Proxy
    {
        return $this->own(new Proxy($this->server->address, listen: $address));
    }

    /** A child whose $host is a name, which has the address in $addressFile: 127.0.0.1 at first. */
    private function withOwnResolver(int $port, string $source): PhpProcess
    {
        $folder = Reaper::scratchFolder('resolver');
        $compile = ['cc', '-shared', '-fPIC', '-o', "$folder/resolver.so", __DIR__ . '/fixtures/resolver.c', '-ldl'];
        $this->own(new Process($compile))->finish();
        file_put_contents($this->addressFile = "$folder/address", '127.0.0.1');
        return $this->php($source, ['host' => "localhost:$port"], env: [
            'LD_PRELOAD' => "$folder/resolver.so",
            'ADDRESS_FILE' => $this->addressFile,
            'MARK_FILE' => "$folder/mark",
        ]);
    }
}
