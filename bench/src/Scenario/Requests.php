<?php

declare(strict_types=1);

namespace ZkRs\Bench\Scenario;

use ZkRs\Bench\Contender;
use ZkRs\Bench\Link;
use ZkRs\Bench\Site;
use ZkRs\Bench\Stage;
use ZkRs\Bench\Trial;

/** Web requests at full load, through nginx and FPM. */
final class Requests implements Scenario
{
    /** As many as pages/ choose from. */
    public const KEYS = 1_000;

    /** @param list<Contender> $contenders */
    public function __construct(
        private string $work,
        private array $contenders = [Contender::ZkRs, Contender::Pecl, Contender::Floor],
        private Link $link = Link::Loopback,
    ) {
    }

    public function prepare(Stage $stage): array
    {
        $trials = [];
        $path = $stage->tree()->parent(self::KEYS, 'keys');
        foreach (Contender::available() as $contender) {
            if (in_array($contender, $this->contenders, true)) {
                $stage->keepForRow($site = new Site($contender, $stage->address($this->link), $this->work, $path));
                $trials[] = new Trial($contender, $site->load(...));
            }
        }
        return $trials;
    }
}
