<?php

declare(strict_types=1);

namespace ZkRs\Bench\Scenario;

use ZkRs\Bench\Contender;
use ZkRs\Bench\Round;
use ZkRs\Bench\Stage;
use ZkRs\Bench\Trial;
use ZkRs\Tests\Harness\PhpProcess;

/** Large work for zk_rs alone, each round in a new process so that its memory can be read. */
final class Growth implements Scenario
{
    /** @param string $work One of those in programs/grow.php. */
    public function __construct(private string $work, private int $n)
    {
    }

    public function prepare(Stage $stage): array
    {
        $program = dirname(__DIR__, 2) . '/programs/grow.php';
        $args = [$stage->address(), $this->work, $stage->tree()->parent($this->n), (string) $this->n];
        return Trial::ofEachBuild(function (Contender $build) use ($stage, $program, $args): Round {
            $ini = ['memory_limit' => -1];
            $child = new PhpProcess($program, ini: $ini, args: $args, extensions: $build->extensions());
            if ($this->work === 'recovery') {
                self::expire($stage, $child);
            }
            [$time, $bytes] = array_map('floatval', explode(' ', $child->finish(120.0)));
            $child->stop();
            return new Round([$time], bytes: $bytes);
        });
    }

    /** The child is stopped meanwhile: a server that lets it resume a closing session then stays silent. */
    private static function expire(Stage $stage, PhpProcess $child): void
    {
        [$session, $password] = explode(' ', $child->readLine(120.0));
        $child->signal(PhpProcess::SIGSTOP);
        $stage->server()->expire((int) $session, (string) hex2bin($password));
        $child->writeLine((string) hrtime(true));
        $child->signal(PhpProcess::SIGCONT);
    }
}
