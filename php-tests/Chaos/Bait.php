<?php

declare(strict_types=1);

namespace ZkRs\Tests\Chaos;

use ZkRs\Tests\Harness\Wait;

/** Lets a fault strike a holder: whoever takes the bait stays in its critical section for a long time. */
final class Bait
{
    private const PATIENCE = 1.5;

    public function __construct(private string $folder)
    {
    }

    /** @return list<int> The pids of the holders of those names, as far as they got a turn in time. */
    public function lure(string ...$names): array
    {
        $offers = array_map(fn (string $who): string => "$this->folder/offered-$who", $names);
        array_map(touch(...), $offers);
        $deadline = Wait::now() + self::PATIENCE;
        Wait::until(fn (): bool => !glob("$this->folder/offered-*") || Wait::now() > $deadline, 'a bite');
        array_map(static fn (string $offer): bool => @unlink($offer), $offers);
        $taken = glob("$this->folder/taken-*");
        array_map(unlink(...), $taken);
        return array_map(static fn (string $file): int => (int) substr(strrchr($file, '-'), 1), $taken);
    }

    public function take(string $who): bool
    {
        return @rename("$this->folder/offered-$who", "$this->folder/taken-" . getmypid());
    }
}
