<?php

declare(strict_types=1);

namespace ZkRs\Tests\Threads;

use RuntimeException;
use ZkRs\Tests\Harness\Wait;
use ZkRs\Tests\Runtimes\Apache;
use ZkRs\Tests\Runtimes\HttpRequest;

/**
 * A web request that keeps its thread and runs the code that it is sent, so that a test decides the order of events.
 * The code shares its variables, starts with $zk, and can use say(), hear() and thread().
 */
final class OpenRequest
{
    /** `<pid>/task/<tid>`, as thread() gives it. */
    public readonly string $thread;
    private HttpRequest $request;
    /** @var resource */
    private $channel;

    public function __construct(private Apache $apache)
    {
        $listener = stream_socket_server('tcp://127.0.0.1:0');
        $query = ['channel' => stream_socket_get_name($listener, false)];
        $require = static fn (string $page) => "require __DIR__ . '{$apache->publish(__DIR__ . "/pages/$page")}';";
        $this->request = $apache->begin($require('talk.php') . $require('open-request.php'), $query);
        $this->channel = @stream_socket_accept($listener, Wait::PATIENCE) ?: throw $this->failure('did not start');
        stream_set_timeout($this->channel, (int) Wait::PATIENCE);
        $this->thread = $this->receive();
    }

    /** Runs statements, and gives what they return. */
    public function run(string $code): mixed
    {
        $this->send($code);
        return $this->receive();
    }

    /** The value of an expression. */
    public function ask(string $expression): mixed
    {
        return $this->run("return $expression;");
    }

    /** Starts statements without waiting for them, or answers a hear(). */
    public function send(string $code = ''): void
    {
        fwrite($this->channel, json_encode($code, JSON_THROW_ON_ERROR) . "\n");
    }

    /** What the code gave to say() or returned. Throws if it threw. */
    public function receive(): mixed
    {
        $line = fgets($this->channel) ?: throw $this->failure(feof($this->channel) ? 'ended' : 'did not answer');
        $answer = json_decode($line, true, flags: JSON_THROW_ON_ERROR);
        return isset($answer['thrown']) ? throw $this->failure("threw {$answer['thrown']}") : $answer['value'];
    }

    /** Whether the code that was sent has neither said nor returned anything yet. */
    public function isBusy(): bool
    {
        return !Wait::readable([$this->channel], 0.0);
    }

    public function isOpen(): bool
    {
        return !isset($this->request->status);
    }

    /** Ends the request, and waits until PHP has shut it down. */
    public function end(Ending $ending = Ending::Return): void
    {
        $this->send($ending->code());
        if ($this->request->wait()->status !== $ending->status()) {
            throw $this->failure("ended by $ending->name with the status {$this->request->status}");
        }
    }

    private function failure(string $what): RuntimeException
    {
        return new RuntimeException("the request $what\n" . substr($this->apache->log(), -4000));
    }
}
