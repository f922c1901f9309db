<?php

declare(strict_types=1);

namespace ZkRs\Bench\Scenario;

use ZkRs\Bench\Contender;
use ZkRs\Bench\Metric;
use ZkRs\Bench\Round;
use ZkRs\Bench\Site;
use ZkRs\Bench\Stage;
use ZkRs\Bench\Trial;

/** The private memory of an FPM worker that has taken locks, less that of one without the extension. */
final class Footprint implements Scenario
{
    public function prepare(Stage $stage): array
    {
        $weigh = static function (Contender $contender, string $work) use ($stage): float {
            $site = new Site($contender, $stage->address(), $work, $stage->tree()->parent(Requests::KEYS, 'keys'));
            $bytes = (float) Metric::quantile($site->privateBytes(), 0.5);
            $site->stop();
            return $bytes;
        };
        return Trial::ofEachBuild(static fn (Contender $build): Round => new Round(
            bytes: $weigh($build, 'locks') - $weigh(Contender::Floor, 'nothing'),
        ));
    }
}
