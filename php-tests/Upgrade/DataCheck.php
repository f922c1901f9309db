<?php

declare(strict_types=1);

namespace ZkRs\Tests\Upgrade;

use ZkRs\Tests\Recipes\Participant;

/** The last release and this build read what the other has stored. */
final class DataCheck extends UpgradeTestCase
{
    /** @dataProvider orders */
    public function testGroup(Build $one, Build $other): void
    {
        [$first, $second] = $this->pair($one, $other, 'Group($zk, $path)');

        $first->run('$it->join("a", "from the first")');
        $second->run('$it->join("b", "")');

        $this->bothSee(['a' => 'from the first', 'b' => ''], '$it->members()', $first, $second);
        $first->run('$it->leave("a")');
        $this->bothSee(['b' => ''], '$it->members()', $first, $second);
    }

    /** @dataProvider orders */
    public function testService(Build $one, Build $other): void
    {
        [$first, $second] = $this->pair($one, $other, 'ServiceRegistry($zk, $path)');

        $first->run('$it->register("web", "app1", 80, 443, ["zone" => "a"], "map")');
        $first->run('$it->register("web", "app2", 8080, payload: "text", id: "text")');

        $fields = 'fn ($one) => [$one["id"], $one["address"], $one["port"], $one["sslPort"], $one["payload"]]';
        $expected = [['map', 'app1', 80, 443, ['zone' => 'a']], ['text', 'app2', 8080, null, 'text']];
        $this->bothSee($expected, "array_map($fields, \$it->instances('web'))", $first, $second);
    }

    /** @dataProvider orders */
    public function testCounter(Build $one, Build $other): void
    {
        $both = [$first, $second] = $this->pair($one, $other, 'Counter($zk, $path)');
        $first->run('$it->add(-(1 << 40))');
        self::assertSame(-(1 << 40), $second->ask('$it->get()'));

        self::askAll($both, 'array_map(fn () => $it->add(), range(1, 50))');

        $this->bothSee(100 - (1 << 40), '$it->get()', $first, $second);
    }

    /** @dataProvider orders */
    public function testBarrier(Build $one, Build $other): void
    {
        [$first, $second] = $this->pair($one, $other, 'Barrier($zk, $path)');
        $first->run('$it->raise()');
        self::assertTrue($second->beginWaiting('$it->wait(60)')->isStillWaiting());

        $first->run('$it->lower()');

        self::assertTrue($second->result());
    }

    /** @dataProvider orders */
    public function testDoubleBarrier(Build $one, Build $other): void
    {
        [$first, $second] = $this->pair($one, $other, 'DoubleBarrier($zk, $path, 2)');

        foreach (['$it->enter(60)', '$it->leave(60)'] as $step) {
            self::assertTrue($first->beginWaiting($step)->isStillWaiting());
            self::assertSame([true, true], [$second->ask($step), $first->result()]);
        }

        $this->awaitEphemerals(0);
    }

    /** @dataProvider orders */
    public function testQueue(Build $one, Build $other): void
    {
        $both = [$first, $second] = $this->pair($one, $other, 'Queue($zk, $path)');
        $drain = '(function () use ($it) {
            for ($items = []; $it->consume(function ($item) use (&$items) { $items[] = $item; }, 0);) {
            }
            return $items;
        })()';
        $first->run('$it->put("one"); $it->put("two")');
        self::assertSame(['one', 'two'], $second->ask($drain));

        $first->run('foreach (range(1, 100) as $item) { $it->put("$item"); }');

        self::assertEqualsCanonicalizing(range(1, 100), array_merge(...self::askAll($both, $drain)));
    }

    /** @dataProvider orders */
    public function testIdleConsumersOfBothGetAnItemEach(Build $one, Build $other): void
    {
        $both = $this->pair($one, $other, 'Queue($zk, $path)');
        array_map(static fn (Participant $idle) => $idle->beginWaiting('$it->consume(fn () => null, 60)'), $both);

        $this->on($one, '$it = new ZooKeeper\Queue($zk, $path); $it->put("one"); $it->put("two")');

        self::assertSame([true, true], array_map(static fn (Participant $idle): bool => $idle->result(), $both));
    }

    /** @dataProvider orders */
    public function testPhpSession(Build $one, Build $other): void
    {
        $visit = 'session_id("visitor"); session_start(); $_SESSION["seen"][] = "%s"; session_write_close()';

        $this->on($one, sprintf($visit, 'first'));
        $this->on($other, sprintf($visit, 'second'));

        $last = $this->on($one, sprintf($visit, 'third'));
        self::assertSame(['seen' => ['first', 'second', 'third']], $last->ask('$_SESSION'));
    }

    /** @return list<Participant> Each has the recipe as $it. */
    private function pair(Build $one, Build $other, string $recipe): array
    {
        $start = fn (Build $build): Participant => $this->on($build, "\$it = new ZooKeeper\\$recipe");
        return [$start($one), $start($other)];
    }

    private function bothSee(mixed $expected, string $expression, Participant ...$both): void
    {
        $this->eventuallySame([$expected, $expected], static fn (): array => self::askAll($both, $expression));
    }
}
