<?php

declare(strict_types=1);

namespace ZkRs\Tests\Harness;

use RuntimeException;

/** What the kernel says about a process. */
final class ProcFs
{
    /** @return array<int, string> What each open descriptor points to. */
    public static function descriptors(int $pid): array
    {
        $targets = [];
        foreach (self::numberedEntries("/proc/$pid/fd") as $descriptor) {
            $targets[$descriptor] = (string) @readlink("/proc/$pid/fd/$descriptor");
        }
        return array_filter($targets);
    }

    /** @return list<int> Thread ids, the main thread's among them. */
    public static function threads(int $pid): array
    {
        return self::numberedEntries("/proc/$pid/task");
    }

    /** @return list<int> The children that have not ended. */
    public static function children(int $parent): array
    {
        return array_values(array_filter(
            self::numberedEntries('/proc'),
            static fn (int $pid): bool => (int) (self::stat($pid)[1] ?? 0) === $parent && self::isAlive($pid),
        ));
    }

    public static function isAlive(int $pid): bool
    {
        return !in_array(self::stat($pid)[0] ?? 'X', ['X', 'Z'], true);
    }

    public static function residentBytes(int $pid): int
    {
        return self::status($pid, 'VmRSS') * 1024;
    }

    /** Processor time used so far, in steps of 10 ms. */
    public static function cpuSeconds(int $pid): float
    {
        $stat = self::stat($pid);
        return ((int) $stat[11] + (int) $stat[12]) / 100;
    }

    /** A number from the status file of a process or thread, such as `voluntary_ctxt_switches`. */
    public static function status(int $id, string $field): int
    {
        return preg_match("/^$field:\\s*(\\d+)/m", (string) @file_get_contents("/proc/$id/status"), $match)
            ? (int) $match[1]
            : throw new RuntimeException("process $id has no $field");
    }

    /** @return list<string> The fields after the command name, starting with the state. */
    private static function stat(int $pid): array
    {
        $tail = strrchr((string) @file_get_contents("/proc/$pid/stat"), ')');
        return $tail === false ? [] : explode(' ', substr($tail, 2));
    }

    /** @return list<int> */
    private static function numberedEntries(string $folder): array
    {
        $entries = @scandir($folder) ?: throw new RuntimeException("$folder is gone");
        $numbers = array_map('intval', array_filter($entries, 'is_numeric'));
        sort($numbers);
        return $numbers;
    }
}
