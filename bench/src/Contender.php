<?php

declare(strict_types=1);

namespace ZkRs\Bench;

use ZkRs\Tests\Harness\Php;

/** A client that is measured. The value is its column's heading. */
enum Contender: string
{
    case ZkRs = 'zk_rs';
    case Pecl = 'PECL';
    case C = 'C client';
    case Curator = 'Curator';
    case Kazoo = 'kazoo';
    case RustCrate = 'zookeeper crate';
    case Floor = 'Floor';
    /** Another build of zk_rs, to tell whether a change has slowed anything. */
    case Baseline = 'Baseline';

    /** @return list<self> */
    public static function available(): array
    {
        return array_values(array_filter(self::cases(), static fn (self $one): bool => $one->givenFile() !== ''));
    }

    /** @return list<self> Those that have a column in the tables and a bar in the chart. */
    public static function shown(): array
    {
        return array_values(array_filter(self::available(), static fn (self $one): bool => $one !== self::Baseline));
    }

    /** The extension that the user named for it, or null if it needs none. */
    public function givenFile(): ?string
    {
        return match ($this) {
            self::Pecl => (string) getenv('PECL_SO'),
            self::Baseline => (string) getenv('BASELINE_SO'),
            default => null,
        };
    }

    /** The contender whose programs it runs. */
    public function kind(): self
    {
        return $this === self::Baseline ? self::ZkRs : $this;
    }

    /** Whether it is a client that someone could choose instead of zk_rs. */
    public function isPeer(): bool
    {
        return $this->kind() !== self::ZkRs && $this !== self::Floor;
    }

    /** @return list<string> What a PHP process of this contender loads. */
    public function extensions(): array
    {
        return match ($this) {
            self::ZkRs => [Php::extension()],
            self::Pecl, self::Baseline => [(string) realpath((string) $this->givenFile())],
            default => [],
        };
    }

    /** @return list<string> The command that starts its worker. */
    public function command(string $buildFolder): array
    {
        $peers = dirname(__DIR__) . '/peers';
        $classPath = "$buildFolder:" . (string) getenv('BENCH_CLASS_PATH');
        return match ($this) {
            self::C => ["$buildFolder/c-peer"],
            self::RustCrate => ["$buildFolder/release/crate-peer"],
            // Debian's kazoo is installed for Debian's Python.
            self::Kazoo => ['/usr/bin/python3', "$peers/kazoo_peer.py"],
            self::Curator => [
                'java',
                ...Stage::JVM,
                '-Djute.maxbuffer=67108864',
                '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn',
                ...['-cp', $classPath, 'CuratorPeer'],
            ],
            default => [
                PHP_BINARY,
                ...Php::options(['memory_limit' => -1, 'default_socket_timeout' => 600], $this->extensions()),
                "$peers/php/worker.php",
            ],
        };
    }
}
