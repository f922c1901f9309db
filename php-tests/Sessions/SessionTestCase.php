<?php

declare(strict_types=1);

namespace ZkRs\Tests\Sessions;

use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\PhpProcess;
use ZkRs\Tests\Harness\TestCase;

/** Runs PHP requests whose sessions are kept under the test's root. */
abstract class SessionTestCase extends TestCase
{
    protected const ID = 'abc123';
    /** Starts the session, and then runs each line of code that it hears. */
    private const REQUEST = <<<'PHP'
        $warnings = [];
        set_error_handler(function (int $level, string $message) use (&$warnings): void {
            $warnings[] = $message;
        });
        session_id($id);
        while ($code = hear()) {
            $warnings = [];
            $result = eval($code);
            // Output through PHP would count as sent headers, after which ids cannot change.
            fwrite(STDOUT, json_encode([$result, implode("\n", $warnings)], JSON_INVALID_UTF8_SUBSTITUTE) . "\n");
        }
        PHP;

    /**
     * A request that has not started its session yet. Its ask($code) gives the code's result and warnings.
     *
     * @param array<string, scalar> $ini
     */
    protected function request(string $id = self::ID, array $ini = [], ?string $savePath = null): PhpProcess
    {
        return $this->php(self::REQUEST, ['id' => $id], ini: $ini + $this->settings($savePath));
    }

    /** Runs code in a request, demands that it warns of nothing, and gives its result. */
    protected static function quietly(PhpProcess $request, string $code): mixed
    {
        [$result, $warnings] = $request->ask($code);
        self::assertSame('', $warnings);
        return $result;
    }

    /** @return array<string, scalar> */
    protected function settings(?string $savePath = null): array
    {
        return [
            'session.save_handler' => 'zookeeper',
            'session.save_path' => $savePath ?? $this->server->address . $this->root,
            'session.gc_probability' => 0,
        ];
    }

    protected function node(string $name = self::ID): string
    {
        return "$this->root/php-sessid/$name";
    }

    /** Stores a session as PECL's handler would. */
    protected function store(string $data, string $id = self::ID): void
    {
        $this->observer->ensurePath($this->node($id));
        $this->observer->set($this->node($id), $data);
    }

    protected function stored(string $id = self::ID): string|null|false
    {
        return $this->observer->get($this->node($id));
    }

    /** @return list<string> The nodes of those who hold or await a session's lock. */
    protected function contenders(string $id = self::ID): array
    {
        return $this->observer->getChildren($this->node("$id-lock"));
    }

    protected function lockAsPecl(string $id = self::ID): string
    {
        $this->observer->ensurePath($parent = $this->node("$id-lock"));
        $prefix = sprintf('%s/x-%016x-', $parent, $this->observer->sessionId());
        return $this->observer->create($prefix, flags: Observer::EPHEMERAL | Observer::SEQUENCE);
    }
}
