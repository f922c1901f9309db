<?php

declare(strict_types=1);

namespace ZkRs\Tests\Interop;

use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Recipes\Participant;
use ZkRs\Tests\Recipes\RecipeTestCase;

/** PHP sessions beside PECL's handler, whose lock goes to the child that sorts first by what follows its last dash. */
final class PeclSessionLockTest extends RecipeTestCase
{
    private string $lock;

    protected function setUp(): void
    {
        parent::setUp();
        $this->lock = "$this->root/php-sessid/visitor-lock";
        $this->observer->ensurePath($this->lock);
    }

    public function testPeclWaitsForOurRequest(): void
    {
        $ours = $this->startSession();
        self::assertTrue($ours->result());

        $this->queueAsPecl();

        self::assertSame($ours->nodes(), [$this->holderForPecl()]);
    }

    public function testRequestsOfBothTakeTurnsInOrder(): void
    {
        $first = $this->queueAsPecl();
        $ours = $this->startSession();
        $this->eventually($ours->watches(...), 'our request to wait');
        $this->queueAsPecl();
        self::assertSame($first, $this->holderForPecl());

        $this->observer->delete($first);

        self::assertTrue($ours->result());
        self::assertSame($ours->nodes(), [$this->holderForPecl()]);
    }

    private function startSession(): Participant
    {
        $ini = [
            'session.save_handler' => 'zookeeper',
            'session.save_path' => $this->server->address . $this->root,
            'session.use_cookies' => 0,
            'session.cache_limiter' => '',
        ];
        return $this->participant('session_id("visitor")', ini: $ini)->begin('session_start()');
    }

    private function queueAsPecl(): string
    {
        $prefix = sprintf('%s/x-%016x-', $this->lock, $this->observer->sessionId());
        return $this->observer->create($prefix, flags: Observer::EPHEMERAL | Observer::SEQUENCE);
    }

    private function holderForPecl(): string
    {
        $names = $this->observer->getChildren($this->lock);
        usort($names, static fn (string $one, string $other): int => strcmp(strrchr($one, '-'), strrchr($other, '-')));
        return "$this->lock/$names[0]";
    }
}
