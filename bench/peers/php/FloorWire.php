<?php

declare(strict_types=1);

namespace ZkRs\Bench\Php;

use RuntimeException;
use Socket;

/** A blocking connection that makes one send and one receive per exchange, and recovers from nothing. */
final class FloorWire
{
    /** Where a reply's body begins in its frame. */
    public const BODY = 20;
    public const NO_NODE = -101;
    public const OPEN_ACL = "\0\0\0\1\0\0\0\x1f\0\0\0\5world\0\0\0\6anyone";
    private const END_OF_STEPS = "\xff\xff\xff\xff\1\xff\xff\xff\xff";

    private Socket $socket;
    private string $unread = '';

    /** @param bool $lasting Keeps the connection for the worker's later requests. */
    public function __construct(string $address, bool $lasting = false)
    {
        $flags = STREAM_CLIENT_CONNECT | ($lasting ? STREAM_CLIENT_PERSISTENT : 0);
        $stream = stream_socket_client("tcp://$address", flags: $flags);
        $socket = $stream === false ? false : socket_import_stream($stream);
        if ($stream === false || $socket === false) {
            throw new RuntimeException("cannot connect to $address");
        }
        $this->socket = $socket;
        // The handshake goes through the stream, whose position then tells a used connection from a new one.
        if (ftell($stream) === 0) {
            socket_set_option($socket, SOL_TCP, TCP_NODELAY, 1);
            fwrite($stream, self::sized(pack('NJNJNx', 0, 0, 60_000, 0, 0)));
            fread($stream, 1024);
        }
    }

    public static function sized(string $bytes): string
    {
        return pack('N', strlen($bytes)) . $bytes;
    }

    /** A request whose body is a path and then the rest. */
    public static function request(int $opcode, string $path, string $rest): string
    {
        return pack('NNNN', 12 + strlen($path) + strlen($rest), 1, $opcode, strlen($path)) . $path . $rest;
    }

    /**
     * A multi or multiRead that does the same to each path.
     *
     * @param list<string> $paths
     */
    public static function batch(int $opcode, int $stepOpcode, array $paths, string $rest): string
    {
        $head = pack('NxN', $stepOpcode, -1);
        $steps = array_map(static fn (string $path): string => $head . self::sized($path) . $rest, $paths);
        return self::sized(pack('NN', 1, $opcode) . implode('', $steps) . self::END_OF_STEPS);
    }

    public static function int(string $frame, int $offset): int
    {
        /** @var array{1: int} $fields */
        $fields = unpack('N', $frame, $offset);
        return $fields[1] << 32 >> 32;
    }

    public function send(string $requests): void
    {
        socket_write($this->socket, $requests);
    }

    /** Sends, and gives the next frame. */
    public function call(string $requests, int $tolerated = 0): string
    {
        socket_write($this->socket, $requests);
        return $this->receive($tolerated);
    }

    /** The next frame. Throws if it reports an error other than the tolerated one. */
    public function receive(int $tolerated = 0): string
    {
        $bytes = $this->unread;
        while (strlen($bytes) < 4) {
            $bytes .= $this->read(4096, 0);
        }
        $size = 4 + self::int($bytes, 0);
        while (strlen($bytes) < $size) {
            $bytes .= $this->read($size - strlen($bytes), MSG_WAITALL);
        }
        $this->unread = substr($bytes, $size);
        $error = self::int($bytes, 16);
        return $error === 0 || $error === $tolerated
            ? substr($bytes, 0, $size)
            : throw new RuntimeException("the server answered $error");
    }

    private function read(int $length, int $flags): string
    {
        $bytes = '';
        return (int) socket_recv($this->socket, $bytes, $length, $flags) > 0
            ? $bytes
            : throw new RuntimeException('the server closed the connection');
    }
}
