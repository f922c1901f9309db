<?php

declare(strict_types=1);

namespace ZkRs\Tests\Docs;

use ZkRs\Tests\Harness\Php;
use ZkRs\Tests\Harness\Process;
use ZkRs\Tests\Harness\Reaper;
use ZkRs\Tests\Harness\TestCase;

/** Runs every PHP sample of the manual, each in a process and a chroot of its own, with `$zk` connected. */
final class SamplesTest extends TestCase
{
    public static function samples(): iterable
    {
        $project = dirname(__DIR__, 2);
        foreach ([...glob("$project/README.md"), ...glob("$project/docs/*.md")] as $page) {
            foreach (Sample::allIn(file_get_contents($page)) as $line => $sample) {
                yield substr($page, strlen("$project/")) . ":$line" => [$sample];
            }
        }
    }

    /** @dataProvider samples */
    public function testSample(Sample $sample): void
    {
        if ($sample->directives('lint only') !== []) {
            $lint = $this->own(new Process([PHP_BINARY, ...Php::options(), '-l', self::file($sample->code)]));
            self::assertStringContainsString('No syntax errors', $lint->finish());
            return;
        }
        $given = self::file($this->localised(implode("\n", $sample->directives('given'))));
        $process = $this->php('$zk = new ZooKeeper($host . $root); require $given; require $sample;', [
            'given' => $given,
            'sample' => self::file($this->localised($sample->code)),
        ]);

        $output = '';
        foreach ($sample->directives('runs until') as $text) {
            while (!str_contains($output, $text)) {
                $output .= $process->readLine() . "\n";
            }
        }
        $output = $output ?: $process->finish();

        foreach ($sample->directives('prints') as $text) {
            self::assertStringContainsString($text, $output);
        }
        self::assertDoesNotMatchRegularExpression('/PHP (Warning|Notice|Deprecated|Fatal)/', $process->stderr());
    }

    /** Points the code at the test's server, and makes the chroots that it names. */
    private function localised(string $code): string
    {
        $servers = preg_quote(Sample::SERVERS);
        self::assertDoesNotMatchRegularExpression(
            '~:2[12]81\b|(new\s+\\\\?ZooKeeper|->connect)\(\s*(host:\s*)?[\'"](?!(\w+://)?@)~i',
            str_replace(Sample::SERVERS, '@', $code),
            'a sample that names other servers than ' . Sample::SERVERS . ' must be marked "lint only"',
        );
        return preg_replace_callback("~$servers((?:/[\\w.-]+)*)~", function (array $match): string {
            $this->observer->ensurePath($this->root . $match[1]);
            return $this->server->address . $this->root . $match[1];
        }, $code);
    }

    private static function file(string $code): string
    {
        $file = Reaper::scratchFolder('sample') . '/sample.php';
        file_put_contents($file, "<?php $code");
        return $file;
    }
}
