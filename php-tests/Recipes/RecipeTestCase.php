<?php

declare(strict_types=1);

namespace ZkRs\Tests\Recipes;

use ZkRs\Tests\Harness\TestCase;

/** Adds a path for the recipe, which does not exist yet, and processes that take part in it. */
abstract class RecipeTestCase extends TestCase
{
    protected string $path;

    protected function setUp(): void
    {
        parent::setUp();
        $this->path = "$this->root/recipe";
    }

    /**
     * @param string $setUp Statements to run first.
     * @param array<string, mixed> $vars Also `host`, `timeoutMs` and `options`, for its $zk.
     * @param array<string, scalar> $ini
     */
    protected function participant(string $setUp = '', array $vars = [], array $ini = []): Participant
    {
        $vars += ['path' => $this->path, 'timeoutMs' => 10_000, 'options' => []];
        return (new Participant($this->php(Participant::PROGRAM, $vars, ini: $ini), $this->server))->run($setUp);
    }

    /** @return list<Participant> Each knows its position as $number. */
    protected function participants(int $count, string $setUp): array
    {
        $start = fn (int $number): Participant => $this->participant($setUp, ['number' => $number]);
        return array_map($start, range(0, $count - 1));
    }

    /**
     * Has all work on an expression at once, and gives their results.
     *
     * @param list<Participant> $participants
     * @return list<mixed>
     */
    protected static function askAll(array $participants, string $expression): array
    {
        $begun = array_map(static fn (Participant $one): Participant => $one->begin($expression), $participants);
        return array_map(static fn (Participant $one): mixed => $one->result(), $begun);
    }

    protected function awaitEphemerals(int $count): void
    {
        $this->eventuallySame($count, fn (): int => count($this->ephemerals()));
    }
}
