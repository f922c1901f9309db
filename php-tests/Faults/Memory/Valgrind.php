<?php

declare(strict_types=1);

namespace ZkRs\Tests\Faults\Memory;

use PHPUnit\Framework\Assert;
use ZkRs\Tests\Harness\Reaper;

/** Runs PHP under memcheck, and demands that each process ends with no error and no definite leak. */
final class Valgrind
{
    /** PCRE's generated code reads past the end of strings, and PHP frees no tracked memory that it is to report. */
    public const INI = ['pcre.jit' => 0, 'report_memleaks' => 0];

    private string $folder;

    public function __construct()
    {
        $this->folder = Reaper::scratchFolder('valgrind');
    }

    /**
     * @param bool $tracked Has PHP free what a request left of its own memory, as its usual allocator does.
     *     A fatal error needs that, and so does memory_limit. It hides no leak of ours on the Rust side.
     * @return list<string>
     */
    public function wrapper(bool $tracked = false): array
    {
        return [
            'env',
            'USE_ZEND_ALLOC=0',
            'USE_TRACKED_ALLOC=' . (int) $tracked,
            'ZEND_DONT_UNLOAD_MODULES=1',
            'valgrind',
            '--leak-check=full',
            '--show-leak-kinds=definite',
            '--errors-for-leak-kinds=definite',
            '--num-callers=50',
            '--fair-sched=yes',
            '--vgdb=no',
            '--suppressions=' . __DIR__ . '/start-up.supp',
            "--log-file=$this->folder/%p.log",
        ];
    }

    /** Fails if a process was killed before its leak check, too. */
    public function assertClean(): void
    {
        $logs = glob("$this->folder/*.log");
        Assert::assertNotEmpty($logs);
        foreach (array_map('file_get_contents', $logs) as $log) {
            Assert::assertTrue(str_contains($log, 'ERROR SUMMARY: 0 errors'), substr($log, 0, 20_000));
        }
    }
}
