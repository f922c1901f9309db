<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Harness\Wait;
use ZooKeeper;

/** A callback that remembers its calls. */
final class EventLog
{
    /** @var list<array{int, int, string}> Type, state and path. */
    public array $events = [];

    public function __invoke(int $type, int $state, string $path): void
    {
        $this->events[] = [$type, $state, $path];
    }

    /** @return list<int> */
    public function types(): array
    {
        return array_column($this->events, 0);
    }

    /** @return list<int> The states of the session events. */
    public function states(): array
    {
        return array_column($this->ofType(ZooKeeper::SESSION_EVENT), 1);
    }

    /** @return list<string> The paths of the events of one type. */
    public function paths(int $type): array
    {
        return array_column($this->ofType($type), 2);
    }

    /** Waits until this many events have come in all. */
    public function await(int $count): void
    {
        Wait::until(fn (): bool => count($this->events) >= $count, "event number $count");
    }

    public function awaitEvent(int $type, string $path): void
    {
        Wait::until(fn (): bool => in_array($path, $this->paths($type), true), "an event of type $type on $path");
    }

    public function awaitState(int $state): void
    {
        Wait::until(fn (): bool => in_array($state, $this->states(), true), "the session state $state");
    }

    /**
     * Waits for the callbacks of all that has happened so far, so that a test can say that nothing else
     * comes. Events arrive in order, so it is enough to cause one more and wait for it.
     */
    public static function settle(ZooKeeper $zk, Observer $observer, string $root): void
    {
        $marker = "$root-marker-" . bin2hex(random_bytes(4));
        $zk->exists($marker, $log = new self());
        $observer->create($marker);
        $log->await(1);
        $zk->unwatch($marker);
    }

    /** @return array<array{int, int, string}> */
    private function ofType(int $type): array
    {
        return array_filter($this->events, static fn (array $event): bool => $event[0] === $type);
    }
}
