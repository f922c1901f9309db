<?php

declare(strict_types=1);

namespace ZkRs\Tests\Upgrade;

use ZkRs\Tests\Harness\Reaper;
use ZkRs\Tests\Recipes\Participant;
use ZkRs\Tests\Recipes\RecipeTestCase;

/** Starts participants on either build. `make test-upgrade` runs these tests. */
abstract class UpgradeTestCase extends RecipeTestCase
{
    public static function orders(): array
    {
        return [
            'the release first' => [Build::Released, Build::Current],
            'this build first' => [Build::Current, Build::Released],
        ];
    }

    /** Its PHP sessions are kept under the test's root, and it also has $source and $folder. */
    protected function on(Build $build, string $setUp = ''): Participant
    {
        $vars = ['path' => $this->path, 'timeoutMs' => 10_000, 'options' => []];
        $vars += ['source' => $build->source(), 'folder' => Reaper::scratchFolder('upgrade')];
        $process = $this->php(Participant::PROGRAM, $vars, extensions: [$build->extension()], ini: [
            'session.save_handler' => 'zookeeper',
            'session.save_path' => $this->server->address . $this->root,
            'session.use_cookies' => 0,
            'session.cache_limiter' => '',
        ]);
        return (new Participant($process, $this->server))->run($setUp);
    }
}
