<?php

declare(strict_types=1);

namespace ZkRs\Tests\Operations;

use ZkRs\Tests\Harness\TestCase;

/** What phpinfo(), var_dump(), stack traces and the metrics example show, and what they keep back. */
final class InspectionTest extends TestCase
{
    private const SECRET = 'hunter2';

    public function testPhpinfoAndVarDumpShowVersionStateAndSession(): void
    {
        $address = $this->server->address;
        [$session, $version, $info, $dump] = $this->php('$zk = new ZooKeeper("$host$root");
            $text = function ($print) { ob_start(); $print(); return ob_get_clean(); };
            say([$zk->getSessionId(), phpversion("zk_rs"), $text(fn () => phpinfo(INFO_MODULES)),
                $text(fn () => var_dump($zk))]);')->receive();

        self::assertStringContainsString("Version => $version\nSessions => 1\n", $info);
        self::assertStringContainsString(sprintf("Session 0x%x => Connected, $address", $session), $info);
        self::assertStringContainsString('zookeeper.log_level => warn', $info);
        foreach (["\"$version\"", '"connected"', "int($session)", $address, $this->root] as $fact) {
            self::assertStringContainsString($fact, $dump);
        }
    }

    /** @dataProvider waysToLogIn */
    public function testNoDumpAndNoLogShowsAPassword(string $logIn): void
    {
        $child = $this->php($logIn . '; $zk->get($root); $lock = new ZooKeeper\Lock($zk, "$root/lock");
            phpinfo(INFO_MODULES); var_dump($zk, $lock, (array) $zk, ZooKeeper::stats());
            print_r($zk); var_export($zk); debug_zval_dump($zk); echo json_encode($zk);
            print_r($zk->whoAmI());', ['secret' => self::SECRET], ini: ['zookeeper.log_level' => 'debug']);
        $shown = $child->finish() . $child->stderr();

        self::assertStringContainsString('[id] => app', $shown, 'it did log in');
        self::assertStringNotContainsString(self::SECRET, $shown);
    }

    public static function waysToLogIn(): array
    {
        return [
            'string' => ['$zk = new ZooKeeper("zookeeper://$host?auth=app:$secret")'],
            'option' => ['$zk = new ZooKeeper($host, null, null, ["auth" => "app:$secret"])'],
            'addAuth' => ['$zk = new ZooKeeper($host); $zk->addAuth("digest", "app:$secret")'],
        ];
    }

    /** @dataProvider failingCalls */
    public function testNoStackTraceShowsAPassword(string $call): void
    {
        $child = $this->php(
            "try { $call; } catch (Throwable \$thrown) { echo \$thrown; print_r(\$thrown->getTrace()[0]); }",
            ['secret' => self::SECRET],
            ini: ['zend.exception_ignore_args' => 0, 'zend.exception_string_param_max_len' => 1000],
        );
        $shown = $child->finish();

        self::assertStringContainsString('[args]', $shown);
        self::assertStringNotContainsString(self::SECRET, $shown);
    }

    public static function failingCalls(): array
    {
        return [
            'string' => ['new ZooKeeper("zookeeper://$host?auth=app:$secret&typo=1")'],
            'option' => ['new ZooKeeper($host, null, null, ["sasl_password" => $secret, "typo" => 1])'],
            'wrong type' => ['new ZooKeeper("zookeeper://$host?auth=app:$secret", "no such function")'],
            'connect' => ['(new ZooKeeper())->connect("zookeeper://app:$secret@$host?typo=1")'],
            'addAuth' => ['(new ZooKeeper())->addAuth("digest", "app:$secret")'],
        ];
    }

    public function testPrometheusExampleReportsWhatItsFpmWorkerWentThrough(): void
    {
        $proxy = $this->proxy();
        $pool = $this->fpm(vars: ['host' => $proxy->address], pool: ['env[ZOOKEEPER]' => $proxy->address]);
        $pool->request('(new ZooKeeper($host))->get($root);');
        $proxy->expireSessions();
        $this->eventually(static fn (): bool => count($proxy->sessions()) === 2, 'a new session');
        $pool->request('(new ZooKeeper($host))->get($root);');

        $page = $pool->request(__DIR__ . '/../../examples/prometheus.php')->body;
        $labels = sprintf('{pid="%d",index="0",servers="%s"}', $pool->workerPids()[0], $proxy->address);
        self::assertStringContainsString("\nzk_rs_connected$labels 1\n", $page);
        self::assertStringContainsString("# TYPE zk_rs_expiries_total counter\nzk_rs_expiries_total$labels 1\n", $page);
        self::assertMatchesRegularExpression('/\A(# HELP (\w+) .+\n# TYPE \2 \w+\n\2\{.+\} \d+\n){6}\z/', $page);
    }
}
