<?php

declare(strict_types=1);

namespace ZkRs\Tests\Core;

use ZkRs\Tests\Harness\TestCase;

/** The stubs say exactly what the extension declares. */
final class StubsTest extends TestCase
{
    private const DESCRIBE = __DIR__ . '/fixtures/describe-api.php';

    public function testStubsAndExtensionDeclareTheSameApi(): void
    {
        $declared = $this->php(self::DESCRIBE, ['stubs' => []])->receive()['api'];

        self::assertArrayHasKey('ZooKeeper\Lock::acquire()', $declared);
        self::assertSame($this->describeStubs()['api'], $declared);
    }

    public function testEveryClassMethodAndFunctionHasADoc(): void
    {
        self::assertSame([], $this->describeStubs()['undocumented']);
    }

    /** @return array{api: array<string, scalar>, undocumented: list<string>} */
    private function describeStubs(): array
    {
        $folder = dirname(__DIR__, 2) . '/stubs';
        $stubs = [...glob("$folder/*.php"), ...glob("$folder/*/*.php")];
        return $this->php(self::DESCRIBE, ['stubs' => $stubs], extensions: [])->receive();
    }
}
