<?php

declare(strict_types=1);

namespace ZkRs\Tests\Faults;

use ZkRs\Tests\Harness\Ensemble;
use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\Stoppable;
use ZkRs\Tests\Harness\Wait;

/** Clients that read and take one lock without a pause, while the ensemble's leader is killed. */
final class Failover implements Stoppable
{
    /** Catches nothing, so any failure ends it. Its longest stall is the one that the election caused. */
    private const CLIENT = <<<'PHP'
        use ZkRs\Tests\Harness\Wait;

        ZooKeeper::setDeterministicConnOrder(true);
        $zk = new ZooKeeper($host, null, 20_000, $options);
        $lock = new ZooKeeper\Lock($zk, '/failover');
        $calls = [fn () => $zk->get('/'), $lock->acquire(...), fn () => $zk->getChildren('/'), $lock->release(...)];
        do {
            [$stall, $resumed] = [0.0, 0.0];
            do {
                foreach ($calls as $call) {
                    $start = Wait::now();
                    $call();
                    [$stall, $resumed] = max([$stall, $resumed], [Wait::now() - $start, Wait::now()]);
                }
            } while (!Wait::readable([STDIN], 0.0));
            say(['session' => $zk->getSessionId(), 'resumed' => $resumed] + ZooKeeper::stats()[0]);
        } while (hear());
        PHP;

    /** @var list<PhpProcess> */
    private array $clients = [];

    /** @param array<string, mixed> $options Of the clients, which start on one server each. */
    public function __construct(private Ensemble $ensemble, array $options = [])
    {
        $addresses = array_column($ensemble->servers, 'address');
        foreach ($addresses as $first) {
            $host = implode(',', array_unique([$first, ...$addresses]));
            $this->clients[] = new PhpProcess(self::CLIENT, ['host' => $host, 'options' => $options]);
        }
    }

    /** Kills the leader, and gives the time at which a server served again. */
    public function killLeader(): float
    {
        $this->ensemble->killLeader();
        $this->ensemble->leader();
        return Wait::now();
    }

    /** @return list<array<string, mixed>> Per client, after one more round: stats(), `session` and `resumed`. */
    public function reports(): array
    {
        return array_map(static fn (PhpProcess $client) => $client->ask(), $this->clients);
    }

    /** Lets the clients end in good order. */
    public function finish(): void
    {
        array_map(static fn (PhpProcess $client) => $client->finish(), $this->clients);
    }

    public function stop(): void
    {
        array_map(static fn (PhpProcess $client) => $client->stop(), $this->clients);
    }
}
