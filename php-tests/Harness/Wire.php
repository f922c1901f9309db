<?php

declare(strict_types=1);

namespace ZkRs\Tests\Harness;

use RuntimeException;

/** One blocking connection to a server, written in PHP so that it owes nothing to the extension. */
final class Wire
{
    private const SESSION_TIMEOUT_MS = 60_000;

    /** 0 if the server said that the session has expired. */
    public readonly int $sessionId;
    public readonly string $password;
    /** @var resource */
    private $socket;
    private int $xid = 0;

    /** Opens a new session, or takes over the given one. */
    public function __construct(string $address, int $sessionId = 0, string $password = '')
    {
        $context = stream_context_create(['socket' => ['tcp_nodelay' => true]]);
        $this->socket = @stream_socket_client("tcp://$address", $code, $error, context: $context)
            ?: throw new RuntimeException("cannot connect to $address: $error");
        stream_set_timeout($this->socket, (int) Wait::PATIENCE);
        $this->write(pack('NJNJ', 0, 0, self::SESSION_TIMEOUT_MS, $sessionId) . Record::sized($password) . "\0");
        $reply = new Record($this->readFrame(), offset: 8);
        $this->sessionId = $reply->long();
        $this->password = (string) $reply->buffer();
    }

    /** Ends a session from outside, as its expiry would. */
    public static function expire(string $address, int $sessionId, string $password): void
    {
        // The owner may win its session back before our close arrives, so go on until it is gone.
        Wait::until(static function () use ($address, $sessionId, $password): bool {
            try {
                $wire = new self($address, $sessionId, $password);
                if ($wire->sessionId !== 0) {
                    $wire->call(Opcode::CLOSE_SESSION);
                }
                return $wire->sessionId === 0;
            } catch (RuntimeException) {
                return false;
            }
        }, sprintf('session 0x%x to end', $sessionId));
    }

    /** @return array{int, Record} The reply's error code and body. */
    public function call(int $opcode, string $body = ''): array
    {
        $this->write(pack('NN', ++$this->xid, $opcode) . $body);
        $reply = new Record($this->readFrame(), offset: 12);
        return [$reply->int(), $reply];
    }

    /** No watches are set, so anything readable between calls is the end of the stream. */
    public function isOpen(): bool
    {
        return !Wait::readable([$this->socket], 0.0);
    }

    private function write(string $payload): void
    {
        @fwrite($this->socket, Record::sized($payload));
    }

    private function readFrame(): string
    {
        return $this->read((new Record($this->read(4)))->int());
    }

    private function read(int $length): string
    {
        $bytes = (string) @stream_get_contents($this->socket, $length);
        return strlen($bytes) === $length ? $bytes : throw new RuntimeException('the server did not answer');
    }
}
