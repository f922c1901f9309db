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

    /** Gives the pid of the holder of that name, or null if it got no turn in time. */
    public function lure(string $who): ?int
    {
        touch("$this->folder/offered-$who");
        $deadline = Wait::now() + self::PATIENCE;
        Wait::until(fn (): bool => glob("$this->folder/taken-*") || Wait::now() > $deadline, 'a bite');
        if (@unlink("$this->folder/offered-$who")) {
            return null;
        }
        [$taken] = glob("$this->folder/taken-*");
        unlink($taken);
        return (int) substr(strrchr($taken, '-'), 1);
    }

    public function take(string $who): bool
    {
        return @rename("$this->folder/offered-$who", "$this->folder/taken-" . getmypid());
    }
}
