<?php

declare(strict_types=1);

namespace ZkRs\Tests\Harness;

use RuntimeException;

/**
 * Owns this process's scratch folder and the process groups that it started. A separate program
 * removes them when its input closes, which happens however we end, SIGKILL included.
 */
final class Reaper
{
    private static ?self $instance = null;

    private string $folder;
    private int $folders = 0;
    /** @var resource */
    private $process;
    /** @var resource */
    private $input;

    private function __construct()
    {
        $parent = is_writable('/dev/shm') && disk_free_space('/dev/shm') > 1 << 30 ? '/dev/shm' : sys_get_temp_dir();
        $this->folder = "$parent/zk_rs-" . bin2hex(random_bytes(4));
        mkdir($this->folder);
        $command = ['setsid', 'sh', __DIR__ . '/programs/reaper.sh', $this->folder];
        $this->process = proc_open($command, [['pipe', 'r'], ['file', '/dev/null', 'w']], $pipes)
            ?: throw new RuntimeException('could not start the reaper');
        $this->input = $pipes[0];
    }

    /** Makes an empty folder, on a RAM disk if there is one, that goes when this process ends. */
    public static function scratchFolder(string $purpose): string
    {
        $reaper = self::$instance ??= new self();
        $folder = "$reaper->folder/$purpose-" . ++$reaper->folders;
        mkdir($folder);
        return $folder;
    }

    public static function adopt(int $processGroup): void
    {
        fwrite((self::$instance ??= new self())->input, "adopt $processGroup\n");
    }

    public static function forget(int $processGroup): void
    {
        fwrite((self::$instance ??= new self())->input, "forget $processGroup\n");
    }
}
