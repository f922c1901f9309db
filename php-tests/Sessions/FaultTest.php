<?php

declare(strict_types=1);

namespace ZkRs\Tests\Sessions;

use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\Wait;

/** The session handler through outages, expiry and lost replies. */
final class FaultTest extends SessionTestCase
{
    private const INCREMENT = 'session_start(); $_SESSION["n"]++; session_write_close(); return $_SESSION["n"];';

    protected function setUp(): void
    {
        parent::setUp();
        $this->store('n|i:1;');
    }

    public function testWorkerServesOnAfterItsZooKeeperSessionExpired(): void
    {
        $proxy = $this->proxy();
        $pool = $this->fpm(ini: $this->settings($proxy->address . $this->root));
        $page = 'session_id("' . self::ID . '"); session_start(); say(++$_SESSION["n"]); session_write_close();';
        self::assertSame(2, $pool->request($page)->json());

        $proxy->expireSessions();

        self::assertSame(3, $pool->request($page)->json());
        self::assertSame(['n|i:3;', 2], [$this->stored(), count($proxy->sessions())]);
    }

    /**
     * @testWith ["refuse"]
     *           ["blackHole"]
     */
    public function testStartFailsWithinTheConnectTimeoutAndWorksAfterTheOutage(string $outage): void
    {
        $proxy = $this->proxy();
        $proxy->$outage();
        $request = $this->request(savePath: "$proxy->address$this->root?connect_timeout=300");
        self::quietly($request, 'return true;');

        $began = Wait::now();
        [$started, $warnings] = $request->ask('return session_start();');

        self::assertLessThan(4.0, Wait::now() - $began, 'the default of 5 s did not apply');
        self::assertFalse($started);
        self::assertStringContainsString("$proxy->address (", $warnings);

        $proxy->heal();
        $retry = 'session_id($id); return session_start() ? $_SESSION : null;';
        $this->eventuallySame([['n' => 1], ''], static fn (): array => $request->ask($retry));
    }

    public function testOutageInStrictModeDoesNotReplaceTheVisitorsCookie(): void
    {
        $proxy = $this->proxy();
        $proxy->refuse();
        $ini = ['session.use_strict_mode' => 1] + $this->settings("$proxy->address$this->root?connect_timeout=300");

        $response = $this->fpm(ini: $ini)->request('say(@session_start());', params: [
            'HTTP_COOKIE' => 'PHPSESSID=' . self::ID,
        ]);

        self::assertFalse($response->json());
        self::assertStringNotContainsString('PHPSESSID', json_encode($response->headers));
    }

    /** @dataProvider lateWrites */
    public function testRequestThatLostItsLockCannotUndoTheNextOne(string $lateWrite, bool $byExpiry): void
    {
        $proxy = $this->proxy();
        $first = $this->request(savePath: $proxy->address . $this->root);
        self::quietly($first, 'session_start();');

        $byExpiry ? $proxy->expireSessions() : $this->observer->deleteRecursive($this->node(self::ID . '-lock'));
        self::assertSame(2, self::quietly($this->request(), self::INCREMENT));
        [, $warnings] = $first->ask($lateWrite);

        self::assertStringContainsString('not held any more', $warnings);
        self::assertSame('n|i:2;', $this->stored());
        self::assertSame(3, self::quietly($first, 'session_id($id);' . self::INCREMENT), 'it can start afresh');
    }

    public static function lateWrites(): array
    {
        $save = '$_SESSION["n"] = 100; session_write_close();';
        return [
            'a save after an expiry' => [$save, true],
            'a save of unchanged data after an expiry' => ['session_write_close();', true],
            'a destroy after an expiry' => ['session_destroy();', true],
            'a save after the lock node was deleted' => [$save, false],
        ];
    }

    /**
     * @testWith ["dropReply"]
     *           ["dropRequest"]
     */
    public function testSaveSurvivesABrokenConnection(string $fault): void
    {
        $proxy = $this->proxy();
        $proxy->$fault(Opcode::MULTI, 'n|i:2;');

        self::quietly($this->request(savePath: $proxy->address . $this->root), self::INCREMENT);

        self::assertSame(['n|i:2;', [], 1], [$this->stored(), $this->contenders(), $proxy->faults()]);
    }
}
