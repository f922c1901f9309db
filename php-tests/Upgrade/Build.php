<?php

declare(strict_types=1);

namespace ZkRs\Tests\Upgrade;

use RuntimeException;
use ZkRs\Tests\Harness\Php;

/** The two builds that run side by side while a site is upgraded. */
enum Build
{
    case Released;
    case Current;

    public function extension(): string
    {
        return $this === self::Current ? Php::extension() : self::given('RELEASE_SO');
    }

    /** Its checkout, which has its own adapters for frameworks. */
    public function source(): string
    {
        return $this === self::Current ? dirname(__DIR__, 2) : self::given('RELEASE_SOURCE');
    }

    private static function given(string $variable): string
    {
        return getenv($variable) ?: throw new RuntimeException("$variable is not set: run make test-upgrade");
    }
}
