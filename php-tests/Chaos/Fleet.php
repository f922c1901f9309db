<?php

declare(strict_types=1);

namespace ZkRs\Tests\Chaos;

use ZkRs\Tests\Chaos\HandWritten\Kind;
use ZkRs\Tests\Harness\Ensemble;
use ZkRs\Tests\Harness\FpmPool;
use ZkRs\Tests\Harness\Php;
use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\Process;
use ZkRs\Tests\Harness\Reaper;
use ZkRs\Tests\Harness\Wait;

/** The contenders: for each role and kind, two daemons and a stream of FPM requests, each at a different site. */
final class Fleet
{
    public const SITES = ['east', 'west', self::WEB];
    private const WEB = 'web';

    public readonly Bait $bait;
    /** @var array<string, Site> */
    private array $sites = [];
    /** @var array<string, PhpProcess> By name, which is `role@site`. */
    private array $contenders = [];
    private FpmPool $pool;
    /** @var array<string, string> */
    private array $vars;

    public function __construct(Ensemble $ensemble, History $history, private int $seed)
    {
        $this->vars = ['history' => $history->path, 'folder' => Reaper::scratchFolder('bait')];
        $this->bait = new Bait($this->vars['folder']);
        foreach (self::SITES as $site) {
            $this->sites[$site] = new Site($ensemble);
        }
        $roles = [...Role::cases(), ...Kind::cases()];
        $this->pool = new FpmPool(count($roles), pool: ['pm.max_requests' => 200]);
        foreach ($roles as $role) {
            array_map(fn (string $site) => $this->start("$role->value@$site"), array_keys($this->sites));
        }
    }

    /** @return list<string> */
    public function names(): array
    {
        return array_keys($this->contenders);
    }

    public function siteOf(string $who): Site
    {
        return $this->sites[explode('@', $who)[1]];
    }

    /** Signals the holder that Bait::lure() has named, or else the contender wherever it is. The dead are replaced. */
    public function signal(string $who, ?int $pid, int $signal): void
    {
        $daemon = $this->contenders[$who];
        $pid ??= $daemon->pid;
        if ($pid === $daemon->pid && $signal === Process::SIGKILL) {
            $daemon->stop();
            $this->start($who);
        } elseif (in_array($pid, [$daemon->pid, ...$this->pool->workerPids()], true)) {
            posix_kill($pid, $signal);
        }
    }

    /** Lets each take one more turn and then stay idle. Who does not manage that in time shows in the history. */
    public function rest(float $timeout): void
    {
        $deadline = Wait::now() + $timeout;
        array_map(static fn (PhpProcess $contender) => $contender->send(), $this->contenders);
        array_map(static fn (PhpProcess $one) => $one->pollLine($deadline - Wait::now()), $this->contenders);
    }

    /** What the contenders that have ended by themselves left behind. */
    public function failures(): string
    {
        $ended = array_filter($this->contenders, static fn (PhpProcess $contender) => !$contender->isRunning());
        return implode('', array_map(static fn (PhpProcess $one) => $one->failure('ended')->getMessage(), $ended));
    }

    /** Throws if a contender has failed, or a worker has crashed. */
    public function finish(): void
    {
        array_map(static fn (PhpProcess $contender) => $contender->finish(), $this->contenders);
        $this->pool->quit();
    }

    private function start(string $who): void
    {
        [, $site] = explode('@', $who);
        $vars = ['host' => $this->sites[$site]->address()] + $this->vars;
        $this->contenders[$who] = new PhpProcess(__DIR__ . '/programs/contend.php', $vars + [
            'who' => $who,
            'seed' => crc32("$this->seed $who"),
            'socket' => $site === self::WEB ? $this->pool->socket : null,
            'page' => Php::script(__DIR__ . '/programs/page.php', $vars),
        ]);
    }
}
