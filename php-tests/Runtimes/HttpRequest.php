<?php

declare(strict_types=1);

namespace ZkRs\Tests\Runtimes;

use RuntimeException;
use ZkRs\Tests\Harness\Wait;

/** One HTTP request: sent when it is made, and complete once wait() has returned. */
final class HttpRequest
{
    /** 0 if the server closed the connection without an answer. */
    public readonly int $status;
    public readonly string $body;
    /** @var resource Readable once the answer begins. */
    public $socket;

    /** @param array<string, scalar> $query */
    public function __construct(string $address, string $path, array $query = [])
    {
        $this->socket = @stream_socket_client("tcp://$address", $code, $error)
            ?: throw new RuntimeException("cannot connect to $address: $error");
        stream_set_timeout($this->socket, (int) Wait::PATIENCE);
        fwrite($this->socket, "GET $path?" . http_build_query($query) . " HTTP/1.0\r\n\r\n");
    }

    public function wait(): self
    {
        $response = (string) @stream_get_contents($this->socket);
        if (stream_get_meta_data($this->socket)['timed_out']) {
            throw new RuntimeException('the response did not end in ' . Wait::PATIENCE . " s: $response");
        }
        // A worker lingers until the client has closed.
        fclose($this->socket);
        $this->status = preg_match('#^HTTP/1\.\d (\d+)#', $response, $match) ? (int) $match[1] : 0;
        $this->body = explode("\r\n\r\n", $response, 2)[1] ?? '';
        return $this;
    }
}
