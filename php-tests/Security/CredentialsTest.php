<?php

declare(strict_types=1);

namespace ZkRs\Tests\Security;

use ZkRs\Tests\Core\EventLog;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;
use ZookeeperAuthenticationException;

/** Digest credentials belong to one object, and stay with it. */
final class CredentialsTest extends TestCase
{
    use KeepsIdentity;

    private const APP = 'app:s3cret';
    private const POOLED = ['persistent' => 1];

    private string $secret;

    protected function setUp(): void
    {
        parent::setUp();
        $this->secret = $this->observer->create("$this->root/secret", 'classified', Acl::forPassword(self::APP));
    }

    public function testLaterRequestToTheSameWorkerHasNoCredentials(): void
    {
        $pool = $this->fpm();
        $page = <<<'PHP'
            $zk = new Zookeeper($host);
            if (isset($_GET['auth'])) {
                $zk->addAuth('digest', $_GET['auth']);
            }
            try {
                say([$zk->get("$root/secret"), $zk->getSessionId()]);
            } catch (ZookeeperAuthenticationException $error) {
                say([$error->getCode(), $zk->getSessionId()]);
            }
            PHP;

        $insider = $pool->request($page, ['auth' => self::APP])->json();
        $stranger = $pool->request($page)->json();

        self::assertSame(['classified', ZooKeeper::NOAUTH], [$insider[0], $stranger[0]]);
        self::assertSame($insider, $pool->request($page, ['auth' => self::APP])->json(), 'the session is pooled');
        self::assertSame($stranger, $pool->request($page)->json());
    }

    public function testSiblingObjectGainsNothing(): void
    {
        [$insider, $sibling] = [$this->connect(options: self::POOLED), $this->connect(options: self::POOLED)];
        self::assertSame($sibling->getSessionId(), $insider->getSessionId());

        self::assertTrue($insider->addAuth('digest', self::APP));

        self::assertSame('classified', $insider->get($this->secret));
        self::thrown(ZookeeperAuthenticationException::class, fn () => $sibling->get($this->secret));
    }

    public function testOptionAndAddAuthLeadToTheSameSession(): void
    {
        $byOption = $this->connect(options: ['auth' => self::APP] + self::POOLED);
        $byCall = $this->connect(options: self::POOLED);

        $byCall->addAuth('digest', self::APP);

        self::assertSame($byOption->getSessionId(), $byCall->getSessionId());
    }

    public function testCredentialsAddUpAndEndWithConnect(): void
    {
        $other = $this->observer->create("$this->root/other", 'more', Acl::forPassword('ops:x'));
        $zk = $this->connect();

        $zk->addAuth('digest', self::APP);
        $zk->addAuth('digest', 'ops:x');
        self::assertSame(['classified', 'more'], [$zk->get($this->secret), $zk->get($other)]);

        $zk->connect($this->server->address);
        self::thrown(ZookeeperAuthenticationException::class, fn () => $zk->get($this->secret));
    }

    public function testWhatTheObjectMadeBeforeAddAuthStaysItsOwn(): void
    {
        $zk = new ZooKeeper($this->server->address . $this->root);
        $zk->create('/kept', '', null, ZooKeeper::EPHEMERAL);
        $zk->create('/deleted', '', null, ZooKeeper::EPHEMERAL);
        $zk->get('/', $watcher = new EventLog());

        $zk->addAuth('digest', self::APP);
        $zk->delete('/deleted');
        $zk->set('/', 'changed');

        $watcher->awaitEvent(ZooKeeper::CHANGED_EVENT, '/');
        self::assertSame(['kept', 'secret'], $this->observer->getChildren($this->root));
        $zk->close();
        self::assertSame(['secret'], $this->observer->getChildren($this->root));
    }

    public function testCompletionCallbackGetsTheVerdict(): void
    {
        $verdicts = [];
        $note = static function (int $code) use (&$verdicts): void {
            $verdicts[] = $code;
        };
        $await = function (array $expected) use (&$verdicts): void {
            $this->eventuallySame($expected, static function () use (&$verdicts): array {
                return $verdicts;
            });
        };
        $zk = $this->connect();

        $zk->addAuth('digest', self::APP, $note);
        $await([ZooKeeper::OK]);
        $zk->addAuth('digest', self::APP, $note);
        $await([ZooKeeper::OK, ZooKeeper::OK]);
        $zk->addAuth('no-such-scheme', self::APP, $note);
        $await([ZooKeeper::OK, ZooKeeper::OK, ZooKeeper::AUTHFAILED]);
    }

    public function testRefusedCredentialsFailOnlyTheirObjectAndAreNotQuoted(): void
    {
        $sibling = $this->connect(options: self::POOLED);
        $session = $sibling->getSessionId();
        $zk = $this->connect(watcher: $log = new EventLog(), options: self::POOLED);

        $zk->addAuth('no-such-scheme', self::APP);
        $error = self::thrown(ZookeeperAuthenticationException::class, fn () => $zk->get($this->root));

        self::assertSame(ZooKeeper::AUTHFAILED, $error->getCode());
        self::assertStringContainsString('no-such-scheme', $error->getMessage());
        self::assertStringNotContainsString('s3cret', $error->getMessage());
        $log->awaitState(ZooKeeper::AUTH_FAILED_STATE);
        self::assertSame([ZooKeeper::AUTH_FAILED_STATE, false], [$zk->getState(), $zk->isRecoverable()]);
        self::assertSame(['', $session], [$sibling->get($this->root), $sibling->getSessionId()]);
    }

    public function testAddedCredentialsSurviveAReconnectAndAnExpiry(): void
    {
        $link = $this->proxy();
        $zk = $this->connect($link->address);
        $zk->addAuth('digest', self::APP);

        $this->assertSurvivesReconnectAndExpiry($zk, $link, Acl::forPassword(self::APP));
    }

    public function testEncodedCredentialsInTheConnectionStringSurviveToo(): void
    {
        $link = $this->proxy();
        $credentials = 'app:p&ss=w?rd/, +%';

        $zk = $this->connect("$link->address?auth=" . rawurlencode($credentials));

        $this->assertSurvivesReconnectAndExpiry($zk, $link, Acl::forPassword($credentials));
    }
}
