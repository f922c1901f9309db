<?php

declare(strict_types=1);

namespace ZkRs\Tests\Threads;

/** The ways in which a request ends. */
enum Ending: string
{
    case Return = 'return';
    case Exit = 'exit';
    case FatalError = 'fatal-error';
    case TimeLimit = 'time-limit';

    /** @return array<string, array{self}> For a data provider. */
    public static function each(): array
    {
        return array_column(array_map(static fn (self $one): array => [$one->value, [$one]], self::cases()), 1, 0);
    }

    /** Statements for a page's eval(). One that is to return does so when it finds $done. */
    public function code(): string
    {
        return match ($this) {
            self::Return => '$done = true;',
            self::Exit => 'exit;',
            self::FatalError => 'str_repeat("x", 1 << 30);',
            self::TimeLimit => 'set_time_limit(1); while (true) {}',
        };
    }

    public function status(): int
    {
        return $this === self::Return || $this === self::Exit ? 200 : 500;
    }
}
