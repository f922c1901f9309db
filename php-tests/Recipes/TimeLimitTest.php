<?php

declare(strict_types=1);

namespace ZkRs\Tests\Recipes;

use ZkRs\Tests\Harness\FpmPool;
use ZkRs\Tests\Harness\Wait;
use ZooKeeper\Lock;

/** Under a web SAPI, `max_execution_time` ends a wait with no timeout by the clock, and nothing else. */
final class TimeLimitTest extends RecipeTestCase
{
    private const ACQUIRE = <<<'PHP'
        try {
            (new ZooKeeper\Lock($zk, "$root/recipe"))->acquire($timeout ?? null);
            say('held');
        } catch (ZookeeperLockTimeoutException) {
            say('out of time');
        }
        PHP;

    private FpmPool $fpm;
    private Lock $holder;

    protected function setUp(): void
    {
        parent::setUp();
        $this->fpm = $this->fpm(ini: ['max_execution_time' => 1]);
        ($this->holder = new Lock($this->connect(), $this->path))->acquire();
    }

    /**
     * @testWith ["set_time_limit(0);"]
     *           ["set_time_limit(600);"]
     *           ["$timeout = 600.0;"]
     *           ["$zk->exists(\"$root/ring\", fn () => set_time_limit(0)); $zk->create(\"$root/ring\", '');"]
     */
    public function testWaitOutlastsALimitThatIsLiftedOrThatItsOwnTimeoutReplaces(string $lift): void
    {
        $request = $this->fpm->begin(self::page($lift));
        $this->awaitEphemerals(2);

        usleep(1_300_000);
        $this->holder->release();

        self::assertSame('held', $request->wait()->json());
    }

    public function testLimitCountsFromSetTimeLimitAndAfreshForEachRequest(): void
    {
        foreach ([[1.6, 'usleep(600_000); set_time_limit(1);'], [1.0, '']] as [$least, $prelude]) {
            usleep(200_000);
            $began = Wait::now();

            self::assertSame('out of time', $this->fpm->request(self::page($prelude))->json());

            self::assertGreaterThanOrEqual($least, Wait::now() - $began);
        }
    }

    public function testRequestThatIsPastItsLimitStillGetsAFreeLock(): void
    {
        $this->holder->release();

        self::assertSame('held', $this->fpm->request(self::page('usleep(1_100_000);'))->json());
    }

    public function testLimitEndsAWaitOnASilentLink(): void
    {
        $proxy = $this->proxy();
        $connect = "\$zk = new ZooKeeper('$proxy->address', null, 60_000);";
        $this->fpm->request("$connect \$zk->sync('/');");
        $proxy->blackHole();

        self::assertSame('out of time', $this->fpm->request($connect . self::ACQUIRE)->json());
    }

    public function testCommandLineScriptWaitsOn(): void
    {
        $script = $this->php(self::page('set_time_limit(1);'));
        $this->awaitEphemerals(2);

        self::assertNull($script->pollLine(1.3));
        $this->holder->release();

        self::assertSame('held', $script->receive());
    }

    private static function page(string $prelude): string
    {
        return "\$zk = new ZooKeeper(\$host); $prelude" . self::ACQUIRE;
    }
}
