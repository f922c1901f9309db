<?php

declare(strict_types=1);

namespace ZkRs\Tests\Expiry;

use Closure;
use Fiber;
use ZkRs\Tests\Harness\Observer;
use ZooKeeper;

/** An object that may have ranked its node among the siblings must look again before it writes. */
final class RankingTest extends ExpiryTestCase
{
    private string $sibling;

    protected function setUp(): void
    {
        parent::setUp();
        $this->sibling = "$this->root/sibling";
    }

    public function testHolderThatWasAloneMustListAgain(): void
    {
        $this->createNode();
        self::assertSame(['node'], $this->zk->getChildren($this->root));

        $this->recoverAfter($this->siblingComes(...));

        self::assertSame($this->zk->getSessionId(), $this->owner());
        self::assertSame($this->root, self::refused($this->write(...))->getPath());
        $this->zk->get($this->sibling);
        self::refused($this->write(...));
        self::assertCount(2, $this->zk->getChildren($this->root));
        self::assertTrue($this->write());
    }

    /** @dataProvider looks */
    public function testAnyLookAtTheSiblingsCounts(Closure $look): void
    {
        $this->createNode();
        $look($this->zk, $this->root, $this->sibling);

        $this->recoverAfter($this->siblingComes(...));

        self::refused($this->write(...));
        $this->zk->getChildren($this->root);
        self::assertTrue($this->write());
    }

    public static function looks(): array
    {
        return [
            'exists' => [static fn ($zk, $root, $sibling) => $zk->exists($sibling)],
            'getMany' => [static fn ($zk, $root, $sibling) => $zk->getMany([$sibling])],
            'a count' => [static fn ($zk, $root) => $zk->countDescendants($root)],
            "the parent's stat" => [static fn ($zk, $root) => $zk->exists($root)],
        ];
    }

    public function testWaiterThatHeldAndLeftMeanwhileCountsToo(): void
    {
        $this->createNode();
        $this->siblingComes();
        $this->zk->getChildren($this->root);

        $this->recoverAfter(fn () => $this->observer->delete($this->sibling));

        self::refused($this->write(...));
    }

    public function testOldestThatRemembersItsAgeMustSeeTheNewOne(): void
    {
        $this->createNode();
        $this->zk->exists($this->node);
        $this->zk->getChildren($this->root);
        $this->recoverAfter($this->siblingComes(...));

        $this->zk->getChildren($this->root);
        $theirs = $this->zk->exists($this->sibling)['czxid'];

        self::assertSame($this->node, self::refused($this->write(...))->getPath());
        self::assertGreaterThan($theirs, $this->zk->exists($this->node)['czxid']);
        self::assertTrue($this->write());
    }

    public function testCallbackThatListsAgainDoesNotHideTheChangeOfAgeFromTheHolder(): void
    {
        $this->createNode();
        $this->siblingComes();
        $this->zk->getChildren($this->root, fn () => $this->zk->getChildren($this->root));
        $this->zk->exists($this->sibling);

        $this->recoverAfter();

        self::refused($this->write(...));
    }

    public function testAnotherFibersLookDoesNotSpeakForTheHolder(): void
    {
        $this->createNode();
        $this->zk->getChildren($this->root);
        $this->recoverAfter($this->siblingComes(...));

        (new Fiber(fn () => $this->zk->getChildren($this->root)))->start();

        self::refused($this->write(...));
    }

    public function testLookThatCountedIsEnoughWhateverItShowsNow(): void
    {
        $this->createNode();
        foreach ([$this->root, "$this->root/state"] as $path) {
            $this->zk->exists($path);
            $this->recoverAfter(fn () => $this->observer->create($path === $this->root ? $this->sibling : $path));
            self::refused($this->write(...));

            $this->zk->exists($path);

            self::assertTrue($this->write());
        }
    }

    public function testHoldersReadOfItsDataIsNoLookAtItsRival(): void
    {
        $this->observer->create("$this->root/balance");
        $this->createNode();
        $this->zk->exists($this->sibling);
        $this->recoverAfter($this->siblingComes(...));

        $this->zk->get("$this->root/balance");

        self::refused($this->write(...));
    }

    public function testSettingThatWasMissingAndThatTheProgramMadeRanksNobody(): void
    {
        $this->createNode();
        $this->zk->exists("$this->root/state") || $this->zk->create("$this->root/state", '');
        $this->recoverAfter($this->siblingComes(...));
        self::assertTrue($this->write());
    }

    public function testMemberThatWatchesItsPeersNoticesNothing(): void
    {
        $this->createNode();
        $this->siblingComes();
        $looks = 0;
        $refresh = function () use (&$refresh, &$looks): void {
            array_map(fn ($name) => $this->zk->get("$this->root/$name"), $this->zk->getChildren($this->root, $refresh));
            $looks++;
        };
        $refresh();

        $this->recoverAfter();

        $this->eventually(static function () use (&$looks): bool {
            return $looks > 1;
        }, 'the catch-up');
        self::assertTrue($this->write());
    }

    public function testObjectThatNeverLookedOrHasNoSiblingsGoesOn(): void
    {
        $this->observer->create("$this->root/setting");
        $this->observer->create("$this->root/alone");
        $this->zk->getChildren($this->root);
        $this->createNode();
        $this->zk->get("$this->root/setting");
        $this->zk->create("$this->root/alone/node", '', null, ZooKeeper::EPHEMERAL);
        $this->zk->getChildren("$this->root/alone");

        $this->recoverAfter($this->siblingComes(...));

        self::assertTrue($this->write());
    }

    public function testLettingGoOfTheNodeEndsTheBar(): void
    {
        $this->createNode();
        $this->zk->getChildren($this->root);
        $this->recoverAfter($this->siblingComes(...));

        $this->zk->delete($this->node);

        self::assertTrue($this->write());
    }

    public function testPresenceIsNeverRanked(): void
    {
        $this->createNode(flags: ZooKeeper::PRESENCE);
        $this->zk->getChildren($this->root);
        $this->recoverAfter($this->siblingComes(...));
        self::assertTrue($this->write());
    }

    private function siblingComes(): void
    {
        $this->observer->create($this->sibling, flags: Observer::EPHEMERAL);
    }
}
