<?php

declare(strict_types=1);

namespace ZkRs\Tests\Costs;

use ZkRs\Tests\Harness\ProcFs;
use ZkRs\Tests\Harness\Reaper;
use ZkRs\Tests\Harness\TestCase;

/** A process that does not use ZooKeeper is the same to the kernel with the extension as without. */
final class UnusedExtensionTest extends TestCase
{
    public function testScriptStartsNoThreadAndOpensNoDescriptorUntilItConnects(): void
    {
        $script = <<<'PHP'
            say(extension_loaded('zk_rs'));
            hear();
            say((new ZooKeeper($host))->exists($root) !== false);
            hear();
            PHP;
        [$with, $without] = [$this->php($script), $this->php($script, extensions: [])];
        self::assertSame([true, false], [$with->receive(), $without->receive()]);

        $plain = self::holdings($without->pid);
        self::assertSame($plain, self::holdings($with->pid));

        self::assertTrue($with->ask());
        self::assertGreaterThan($plain['threads'], self::holdings($with->pid)['threads']);
        self::assertGreaterThan($plain['descriptors'], self::holdings($with->pid)['descriptors']);
    }

    public function testNothingIsStartedAndEndedAgainUnseen(): void
    {
        $calls = function (?array $extensions): array {
            $trace = Reaper::scratchFolder('strace') . '/trace';
            $wrapper = ['strace', '-f', '-o', $trace];
            $this->php('say(1);', wrapper: $wrapper, extensions: $extensions)->finish();
            $opening = '/^\d+ +(execve|clone|socket|pipe|epoll_create|eventfd|timerfd_create)\w*\(/m';
            preg_match_all($opening, file_get_contents($trace), $found);
            return $found[1];
        };

        $without = $calls([]);

        self::assertContains('execve', $without, 'the trace can be read');
        self::assertSame($without, $calls(null));
    }

    public function testFpmWorkerAndMasterHoldNothingMoreAfterManyRequests(): void
    {
        [$with, $without] = [$this->fpm(), $this->fpm(extensions: [])];
        $page = 'say(extension_loaded("zk_rs"));';
        self::assertTrue($with->requestMany($page, 20)[19]->json());
        self::assertFalse($without->requestMany($page, 20)[19]->json());

        self::assertSame(self::holdings($without->master->pid), self::holdings($with->master->pid));
        // A worker closes the last request's descriptors a moment after the response.
        $this->eventually(
            static fn (): bool => self::holdings($without->workerPids()[0]) === self::holdings($with->workerPids()[0]),
            'the workers to hold the same',
        );
    }

    /** @return array{threads: int, descriptors: int} */
    private static function holdings(int $pid): array
    {
        return ['threads' => count(ProcFs::threads($pid)), 'descriptors' => count(ProcFs::descriptors($pid))];
    }
}
