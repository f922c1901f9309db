<?php

declare(strict_types=1);

namespace ZkRs\Tests\Sessions;

use RuntimeException;
use ZkRs\Tests\Harness\Observer;
use ZkRs\Tests\Security\Acl;

/** What the session handler stores, where, for whom and for how long. */
final class StorageTest extends SessionTestCase
{
    public function testDataGoesWherePeclKeepsItAndComesBack(): void
    {
        self::quietly($this->request(), 'session_start(); $_SESSION["raw"] = "a\0\xff"; session_write_close();');

        self::assertSame("raw|s:3:\"a\0\xff\";", $this->stored());
        $read = self::quietly($this->request(), 'session_start(); return bin2hex($_SESSION["raw"]);');
        self::assertSame('6100ff', $read);
    }

    public function testDataThatPeclStoredIsReadAndSavedAtTheEndOfTheRequest(): void
    {
        $this->store('n|i:41;');
        $request = $this->request();

        self::quietly($request, 'session_start(); $_SESSION["n"]++;');
        $request->finish();

        self::assertSame(['n|i:42;', []], [$this->stored(), $this->contenders()]);
    }

    public function testDestroyDeletesTheDataAndFreesTheLock(): void
    {
        $this->store('n|i:1;');
        $request = $this->request();

        self::assertTrue(self::quietly($request, 'session_start(); return session_destroy();'));
        self::assertSame([false, []], [$this->stored(), $this->contenders()]);
        self::assertTrue(self::quietly($request, 'session_start(); return session_destroy();'), 'one never saved');
    }

    /**
     * @testWith [true, false]
     *           [false, "n|i:1;"]
     */
    public function testRegeneratedIdTakesTheDataAndTheLock(bool $deleteOld, string|false $old): void
    {
        $this->store('n|i:1;');
        $request = $this->request(ini: ['session.use_strict_mode' => 1]);

        self::quietly($request, sprintf('session_start(); session_regenerate_id(%d);', $deleteOld));
        $id = self::quietly($request, 'return session_id();');
        self::assertSame([0, 1], [count($this->contenders()), count($this->contenders($id))]);
        self::quietly($request, '$_SESSION["n"]++; session_write_close();');

        self::assertSame([$old, 'n|i:2;'], [$this->stored(), $this->stored($id)]);
    }

    public function testStrictModeAdoptsOnlyAStoredId(): void
    {
        $this->store('', 'known');
        $idFor = fn (string $id): string => self::quietly(
            $this->request($id, ['session.use_strict_mode' => 1]),
            'session_start(); return session_id();',
        );

        self::assertSame('known', $idFor('known'));
        self::assertMatchesRegularExpression('/^\w{22,}$/', $idFor('unknown'));
        self::assertMatchesRegularExpression('/^\w{22,}$/', $idFor('../..'));
        self::assertFalse($this->stored('unknown'));
    }

    public function testUnchangedSessionStartsItsLifetimeAnew(): void
    {
        $this->store('n|i:1;');
        $before = $this->observer->exists($this->node());

        self::quietly($this->request(), 'session_start(); session_write_close();');

        self::assertSame('n|i:1;', $this->stored());
        self::assertGreaterThan($before['mtime'], $this->observer->exists($this->node())['mtime']);
    }

    public function testLazyWriteWithoutALockKeepsAnotherRequestsChange(): void
    {
        $this->store('n|i:1;');
        $reader = $this->request(ini: ['zookeeper.session_lock' => 0]);
        self::quietly($reader, 'session_start();');
        self::assertSame([], $this->contenders());

        self::quietly($this->request(), 'session_start(); $_SESSION["n"]++; session_write_close();');
        self::quietly($reader, 'session_write_close();');

        self::assertSame('n|i:2;', $this->stored());
    }

    public function testOldSessionsReadAsEmptyAndAreCollectedUnlessLocked(): void
    {
        $ini = ['session.gc_maxlifetime' => 2];
        $this->observer->ensurePath($this->node('left-by-pecl-lock'));
        foreach (['old', 'older', 'fresh', self::ID] as $id) {
            $this->store('n|i:1;', $id);
        }
        $written = $this->observer->exists($this->node())['mtime'];
        $request = $this->request(ini: $ini);
        $this->eventually(static fn (): bool => microtime(true) * 1000 > $written + 3000, 'the lifetime to pass');

        self::assertSame([], self::quietly($request, 'session_start(); return $_SESSION;'));
        $this->store('n|i:2;', 'fresh');

        self::assertSame(2, self::quietly($request, 'return session_gc();'));
        self::assertSame(
            [self::ID, self::ID . '-lock', 'fresh'],
            $this->observer->getChildren("$this->root/php-sessid"),
        );
    }

    /** @dataProvider hostileIds */
    public function testHostileIdTouchesNothing(string $id): void
    {
        $this->store('n|i:1;', 'victim');
        $this->observer->create("$this->root/outside", 'n|i:2;');

        [$started, $warnings] = $this->request($id)->ask('return session_start();');

        self::assertFalse($started);
        self::assertStringContainsString('session id', $warnings);
        self::assertSame(['outside', 'php-sessid'], $this->observer->getChildren($this->root));
        self::assertSame(['victim'], $this->observer->getChildren("$this->root/php-sessid"));
        self::assertSame([], $this->observer->getChildren($this->node('victim')));
    }

    public static function hostileIds(): array
    {
        return [
            'a way out' => ['../outside'],
            'a child of another session' => ['victim/child'],
            'the lock of another session' => ['victim-lock'],
            'the parent' => ['.'],
            'a control character' => ["victim\x01"],
            'not ASCII' => ['sessión'],
            'too long' => [str_repeat('a', 257)],
        ];
    }

    public function testLongestIdOfEveryAllowedCharacterWorks(): void
    {
        $id = str_pad('AZaz09,-', 256, 'x');

        self::quietly($this->request($id), 'session_start(); $_SESSION["n"] = 1; session_write_close();');

        self::assertSame('n|i:1;', $this->stored($id));
    }

    public function testOversizedDataWarnsOfTheLimitAndKeepsTheOldData(): void
    {
        $this->store('n|i:1;');

        [, $warnings] = $this->request()->ask(
            'session_start(); $_SESSION["n"] = str_repeat("x", 2_000_000); session_write_close();',
        );

        self::assertStringContainsString('1048575', $warnings);
        self::assertSame(['n|i:1;', []], [$this->stored(), $this->contenders()]);
    }

    public function testWithCredentialsDataAndIdsAreTheirsAlone(): void
    {
        $request = $this->request(savePath: "zookeeper://{$this->server->address}$this->root?auth=app:secret");
        $insider = $this->own(new Observer($this->server->address, 'app:secret'));

        self::quietly($request, 'session_start(); $_SESSION["n"] = 1; session_write_close();');

        self::assertSame('n|i:1;', $insider->get($this->node()));
        self::assertSame(Acl::forPassword('app:secret'), $insider->getAcl($this->node()));
        $listing = fn () => $this->observer->getChildren("$this->root/php-sessid");
        self::assertSame(-102, self::thrown(RuntimeException::class, $listing)->getCode());
    }

    public function testBadSavePathIsNamed(): void
    {
        $request = $this->request(savePath: "{$this->server->address}?conect_timeout=1");

        [$started, $warnings] = $request->ask('return session_start();');

        self::assertFalse($started);
        self::assertStringContainsString('unknown option "conect_timeout"', $warnings);
    }
}
