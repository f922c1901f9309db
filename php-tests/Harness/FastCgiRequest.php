<?php

declare(strict_types=1);

namespace ZkRs\Tests\Harness;

use JsonException;
use RuntimeException;

/** One FastCGI request: sent when it is made, and complete once wait() has returned. */
final class FastCgiRequest
{
    private const BEGIN = 1;
    private const END = 3;
    private const PARAMS = 4;
    private const STDIN = 5;
    private const STDOUT = 6;
    private const STDERR = 7;

    public int $status = 200;
    /** @var list<string> */
    public array $headers = [];
    public string $body = '';
    /** What PHP logged during the request. */
    public string $stderr = '';
    /** @var resource */
    private $socket;
    private string $input = '';
    private string $stdout = '';
    private bool $ended = false;
    private bool $closed = false;

    /** @param array<string, string> $params */
    public function __construct(string $address, array $params)
    {
        $this->socket = @stream_socket_client($address, $code, $error)
            ?: throw new RuntimeException("cannot connect to FPM at $address: $error");
        $pairs = '';
        foreach ($params as $name => $value) {
            $pairs .= pack('NN', strlen($name) | 1 << 31, strlen($value) | 1 << 31) . $name . $value;
        }
        fwrite($this->socket, self::record(self::BEGIN, pack('nx6', 1)) . self::record(self::PARAMS, $pairs)
            . self::record(self::PARAMS, '') . self::record(self::STDIN, ''));
        stream_set_blocking($this->socket, false);
    }

    /**
     * Waits until at least one of the requests is complete, and gives those that are, with their keys.
     *
     * @param array<self> $requests
     * @return array<self>
     */
    public static function waitForAny(array $requests, float $timeout = Wait::PATIENCE): array
    {
        $deadline = Wait::now() + $timeout;
        while (!$complete = array_filter($requests, static fn (self $request): bool => $request->closed)) {
            $readable = Wait::readable(array_map(static fn (self $request) => $request->socket, $requests), $deadline)
                ?: throw new RuntimeException("FPM did not answer in $timeout s");
            foreach (array_keys($readable) as $key) {
                $requests[$key]->read();
            }
        }
        return $complete;
    }

    public function wait(float $timeout = Wait::PATIENCE): self
    {
        return self::waitForAny([$this], $timeout)[0];
    }

    /** The value that the script gave to say(). */
    public function json(): mixed
    {
        try {
            return json_decode($this->wait()->body, true, flags: JSON_THROW_ON_ERROR);
        } catch (JsonException) {
            throw new RuntimeException("the response ($this->status) is not JSON: $this->body\n$this->stderr");
        }
    }

    private function read(): void
    {
        $bytes = (string) @fread($this->socket, 1 << 16);
        $this->input .= $bytes;
        while (strlen($this->input) >= 8) {
            $header = unpack('x/Ctype/x2/nlength/Cpadding', $this->input);
            $size = 8 + $header['length'] + $header['padding'];
            if (strlen($this->input) < $size) {
                break;
            }
            $content = substr($this->input, 8, $header['length']);
            $this->input = substr($this->input, $size);
            match ($header['type']) {
                self::STDOUT => $this->stdout .= $content,
                self::STDERR => $this->stderr .= $content,
                self::END => $this->ended = true,
            };
        }
        if ($bytes === '' && feof($this->socket)) {
            $this->complete();
        }
    }

    private function complete(): void
    {
        fclose($this->socket);
        $this->closed = true;
        if (!$this->ended) {
            throw new RuntimeException("the worker died during the request\n$this->stdout$this->stderr");
        }
        [$head, $this->body] = explode("\r\n\r\n", $this->stdout, 2) + ['', ''];
        $this->headers = explode("\r\n", $head);
        $this->status = preg_match('/^Status: (\d+)/m', $head, $match) ? (int) $match[1] : 200;
    }

    private static function record(int $type, string $content): string
    {
        return pack('CCnnxx', 1, $type, 1, strlen($content)) . $content;
    }
}
