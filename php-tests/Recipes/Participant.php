<?php

declare(strict_types=1);

namespace ZkRs\Tests\Recipes;

use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\Process;
use ZkRs\Tests\Harness\Server;
use ZkRs\Tests\Harness\Wait;

/** Another process that uses a recipe. It runs the code that the test dictates, with $zk and $path at hand. */
final class Participant
{
    public const PROGRAM = __DIR__ . '/programs/participant.php';

    public int $sessionId;
    private string $password;

    public function __construct(public readonly PhpProcess $process, private Server $server)
    {
        $this->result();
        $this->noteSession();
    }

    /** Runs statements, and waits for their end. */
    public function run(string $statements): self
    {
        $this->process->send(["$statements;", false]);
        $this->result();
        return $this;
    }

    public function ask(string $expression): mixed
    {
        return $this->begin($expression)->result();
    }

    /** Starts on an expression; result() or thrown() tells how it ended. */
    public function begin(string $expression): self
    {
        $this->process->send(["return $expression;", false]);
        return $this;
    }

    /** As begin(), and returns once the server shows a node or a watch of this participant. */
    public function beginWaiting(string $expression): self
    {
        $this->begin($expression);
        Wait::until(fn (): bool => $this->nodes() !== [] || $this->watches() !== [], "a trace of $expression");
        return $this;
    }

    /** The value of an expression in a forked child, once that child has ended well. */
    public function askFork(string $expression): mixed
    {
        $this->process->send(["return $expression;", true]);
        $value = $this->result();
        return $this->result() === 0 ? $value : throw $this->process->failure('forked a child that failed');
    }

    public function result(): mixed
    {
        $outcome = $this->process->receive();
        return array_key_exists('value', $outcome)
            ? $outcome['value']
            : throw $this->process->failure("threw {$outcome['thrown']}: {$outcome['message']}");
    }

    /** The class of the exception that ended the expression. */
    public function thrown(): string
    {
        $outcome = $this->process->receive();
        return $outcome['thrown'] ?? throw $this->process->failure('gave ' . json_encode($outcome['value']));
    }

    /** Whether the expression goes on for another moment. Only for checks that something does not happen. */
    public function isStillWaiting(): bool
    {
        return $this->process->pollLine(0.05) === null;
    }

    /** @return list<string> */
    public function nodes(): array
    {
        return $this->server->ephemerals()[$this->sessionId] ?? [];
    }

    /** @return list<string> */
    public function watches(): array
    {
        return $this->server->watches()[$this->sessionId] ?? [];
    }

    /** Expires the session that was last noted. It works while the participant is in a call. */
    public function expire(): void
    {
        $this->server->expire($this->sessionId, $this->password);
    }

    /** Waits for a session other than the expired one. */
    public function awaitNewSession(): void
    {
        Wait::until(fn (): bool => $this->ask('$zk->getSessionId()') !== $this->sessionId, 'a new session');
        $this->noteSession();
    }

    /** SIGKILL, and then the expiry that the server would come to by itself after the session timeout. */
    public function kill(): void
    {
        $this->process->signal(Process::SIGKILL);
        $this->process->wait();
        $this->expire();
    }

    private function noteSession(): void
    {
        [$this->sessionId, $password] = $this->ask('[$zk->getSessionId(), bin2hex($zk->getClientId()[1])]');
        $this->password = (string) hex2bin($password);
    }
}
