<?php

declare(strict_types=1);

namespace ZkRs\Tests\Harness;

/** Reads, and helps to write, the big-endian records of ZooKeeper's protocol. */
final class Record
{
    private const STAT = [
        'czxid' => 8, 'mzxid' => 8, 'ctime' => 8, 'mtime' => 8, 'version' => 4, 'cversion' => 4, 'aversion' => 4,
        'ephemeralOwner' => 8, 'dataLength' => 4, 'numChildren' => 4, 'pzxid' => 8,
    ];

    public function __construct(private string $bytes, private int $offset = 0)
    {
    }

    /** Bytes behind their length: a string, a buffer or a whole frame. */
    public static function sized(?string $bytes): string
    {
        return $bytes === null ? pack('N', -1) : pack('N', strlen($bytes)) . $bytes;
    }

    public function int(): int
    {
        return unpack('N', $this->take(4))[1] << 32 >> 32;
    }

    public function long(): int
    {
        return unpack('J', $this->take(8))[1];
    }

    public function buffer(): ?string
    {
        $length = $this->int();
        return $length < 0 ? null : $this->take($length);
    }

    /**
     * @template T
     * @param callable(): T $item
     * @return list<T>
     */
    public function vector(callable $item): array
    {
        $items = [];
        for ($left = $this->int(); $left > 0; $left--) {
            $items[] = $item();
        }
        return $items;
    }

    /** @return array<string, int> */
    public function stat(): array
    {
        return array_map(fn (int $size): int => $size === 8 ? $this->long() : $this->int(), self::STAT);
    }

    private function take(int $length): string
    {
        $this->offset += $length;
        return substr($this->bytes, $this->offset - $length, $length);
    }
}
