<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use ZkRs\Tests\Harness\Opcode;
use ZkRs\Tests\Harness\Record;
use ZkRs\Tests\Harness\TestCase;
use ZkRs\Tests\Harness\Wait;
use ZookeeperConnectionException;

/** A new session's first read goes out behind the hello. Nothing else does. */
final class FirstReadTest extends TestCase
{
    /** @dataProvider firstCalls */
    public function testWhatAServerGetsBeforeItAnswersTheHello(string $call, array $options, array $opcodes): void
    {
        $mute = stream_socket_server('tcp://127.0.0.1:0');
        $vars = ['host' => stream_socket_get_name($mute, false), 'options' => $options + ['connect_timeout' => 300]];
        $child = $this->php(<<<PHP
            \$zk = new ZooKeeper(\$host, null, 60000, \$options);
            foreach ([1, 2] as \$attempt) {
                try {
                    \$zk->$call;
                } catch (ZookeeperConnectionException \$error) {
                    say(\$error->isOutcomeUnknown());
                }
            }
            PHP, $vars);
        self::assertSame([false, false], [$child->receive(), $child->receive()]);
        $child->finish();

        $bytes = stream_get_contents(stream_socket_accept($mute, Wait::PATIENCE));
        for ($frames = []; $bytes !== ''; $bytes = substr($bytes, 4 + strlen(end($frames)))) {
            $frames[] = (new Record($bytes))->buffer();
        }

        $opcode = static fn (string $frame): int => (new Record($frame, offset: 4))->int();
        self::assertNotEmpty($frames, 'the hello');
        self::assertSame($opcodes, array_map($opcode, array_slice($frames, 1)));
    }

    public static function firstCalls(): array
    {
        return [
            'a read, once' => ['get("/a")', [], [Opcode::GET_DATA]],
            'no read with a watch' => ['get("/a", "max")', [], []],
            'no write' => ['set("/a", "b")', [], []],
            'no read before digest credentials' => ['get("/a")', ['auth' => 'me:pw'], []],
            'no read before a login' => ['get("/a")', ['sasl_user' => 'me', 'sasl_password' => 'pw'], []],
        ];
    }

    public function testReadThatWentToASlowServerIsAnsweredByTheNext(): void
    {
        [$slow, $quick] = [$this->proxy(), $this->proxy()];
        $slow->delay(5.0);
        $quick->delay(0.05);
        $this->observer->set($this->root, 'answered');

        $child = $this->php(<<<'PHP'
            ZooKeeper::setDeterministicConnOrder(true);
            $zk = new ZooKeeper($host);
            say([$zk->get($root), $zk->getChildren($root)]);
            PHP, ['host' => "$slow->address,$quick->address"]);

        self::assertSame(['answered', []], $child->receive());
        self::assertSame([1, 1], [$slow->requests(Opcode::GET_DATA), $quick->requests(Opcode::GET_DATA)]);
    }

    public function testRefusalThatOvertakesTheWelcomeNamesItsCause(): void
    {
        $server = stream_socket_server('tcp://127.0.0.1:0');
        $zk = $this->connect(stream_socket_get_name($server, false), options: ['connect_timeout' => 300]);
        $connection = stream_socket_accept($server, Wait::PATIENCE);
        fwrite($connection, Record::sized(pack('NJN', 1, 0, -124)));

        $error = self::thrown(ZookeeperConnectionException::class, static fn () => $zk->get('/a'));

        self::assertStringContainsString('the server requires SASL', $error->getMessage());
    }

    public function testReadWhoseReplyIsLostIsSentAgain(): void
    {
        $proxy = $this->proxy();
        $proxy->delay(0.05);
        $proxy->dropReply(Opcode::GET_DATA);
        $this->observer->set($this->root, 'answered');

        self::assertSame('answered', $this->connect($proxy->address)->get($this->root));

        self::assertSame([1, 2], [$proxy->faults(), $proxy->requests(Opcode::GET_DATA)]);
    }

    public function testAnswerToAReadThatGaveUpReachesNoLaterCall(): void
    {
        $this->observer->create("$this->root/early", 'early');
        $this->observer->create("$this->root/late", 'late');
        $proxy = $this->proxy();
        $proxy->blackHole();
        $zk = $this->connect($proxy->address, options: ['connect_timeout' => 100]);
        self::thrown(ZookeeperConnectionException::class, fn () => $zk->get("$this->root/early"));

        $proxy->heal();

        $this->eventually($zk->isConnected(...), 'the connection');
        self::assertSame('late', $zk->get("$this->root/late"));
    }
}
