<?php

declare(strict_types=1);

namespace ZkRs\Tests\Harness;

use JsonException;

/** A PHP CLI child with the extension loaded. It talks through say() and hear(). */
final class PhpProcess extends Process
{
    /**
     * @param string $source The path of a .php file, or code without the opening tag.
     * @param array<string, mixed> $vars Variables that the script starts with.
     * @param array<string, scalar> $ini
     * @param array<string, string> $env
     * @param list<string> $wrapper A command to run PHP under, such as valgrind or strace.
     * @param list<string> $args The script's command line.
     * @param ?list<string> $extensions Files to load; by default the build under test.
     */
    public function __construct(
        string $source,
        array $vars = [],
        array $ini = [],
        array $env = [],
        array $wrapper = [],
        array $args = [],
        ?array $extensions = null,
    ) {
        $script = Php::script($source, $vars);
        parent::__construct([...$wrapper, PHP_BINARY, ...Php::options($ini, $extensions), $script, ...$args], $env);
    }

    /** Gives a value to the child's hear(). */
    public function send(mixed $value = true): void
    {
        $this->writeLine(json_encode($value, JSON_THROW_ON_ERROR | JSON_PRESERVE_ZERO_FRACTION));
    }

    /** The next value that the child gave to say(). */
    public function receive(float $timeout = Wait::PATIENCE): mixed
    {
        $line = $this->readLine($timeout);
        try {
            return json_decode($line, true, flags: JSON_THROW_ON_ERROR);
        } catch (JsonException) {
            throw $this->failure("wrote something that is not JSON: $line");
        }
    }

    /** Sends a value and receives the answer. */
    public function ask(mixed $value = true, float $timeout = Wait::PATIENCE): mixed
    {
        $this->send($value);
        return $this->receive($timeout);
    }
}
