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

    /**
     * @param string $work One of those in the contenders' own pages, or with $n, a worker's verb.
     * @param list<Contender> $contenders
     */
    public function __construct(
        private string $work,
        private array $contenders = [Contender::ZkRs, Contender::Pecl, Contender::Floor],
        private Link $link = Link::Loopback,
        private ?int $n = null,
    ) {
    }

    public function prepare(Stage $stage): array
    {
        $trials = [];
        $tree = $stage->tree($this->link);
        $path = $this->n === null ? $tree->parent(self::KEYS, 'keys') : $tree->subject($this->work, $this->n);
        $host = $stage->address($this->link) . ($this->link === Link::Tls ? "?tls_ca=$stage->authorityFile" : '');
        foreach (Contender::available() as $contender) {
            if (in_array($contender->kind(), $this->contenders, true)) {
                $stage->keepForRow($site = new Site($contender, $host, $this->work, $path, $this->n));
                $trials[] = new Trial($contender, $site->load(...));
            }
        }
        return $trials;
    }
}
