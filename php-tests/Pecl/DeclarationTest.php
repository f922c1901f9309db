<?php

declare(strict_types=1);

namespace ZkRs\Tests\Pecl;

use Exception;
use ReflectionClass;
use ReflectionMethod;
use ReflectionParameter;
use ZkRs\Tests\Harness\TestCase;
use ZooKeeper;
use ZookeeperException;

/** Everything that PECL's extension declares is declared here too, in the same way. */
final class DeclarationTest extends TestCase
{
    private const METHODS = [
        'Zookeeper::__construct([host], [watcher_cb], [recv_timeout], [options])',
        'Zookeeper::connect(host, [watcher_cb], [recv_timeout])',
        'Zookeeper::create(path, value, [acl], [flags])',
        'Zookeeper::delete(path, [version])',
        'Zookeeper::get(path, [watcher_cb], [&stat_info], [max_size])',
        'Zookeeper::getChildren(path, [watcher_cb])',
        'Zookeeper::exists(path, [watcher_cb])',
        'Zookeeper::set(path, value, [version], [&stat_info])',
        'Zookeeper::getAcl(path)',
        'Zookeeper::setAcl(path, version, acl)',
        'Zookeeper::addAuth(scheme, cert, [completion_cb])',
        'Zookeeper::getClientId()',
        'Zookeeper::getState()',
        'Zookeeper::getRecvTimeout()',
        'Zookeeper::isRecoverable()',
        'Zookeeper::setWatcher(watcher_cb)',
        'Zookeeper::setLogStream(stream)',
        'Zookeeper::close()',
        'Zookeeper::getConfig()',
        'static Zookeeper::setDebugLevel(level)',
        'static Zookeeper::setDeterministicConnOrder(trueOrFalse)',
        'static Zookeeper::dispatch()',
        'ZookeeperConfig::get([watcher_cb], [&stat_info])',
        'ZookeeperConfig::set(members, [version], [&stat_info])',
        'ZookeeperConfig::add(members, [version], [&stat_info])',
        'ZookeeperConfig::remove(members, [version], [&stat_info])',
    ];
    private const CONSTANTS = [
        'PERM_READ' => 1, 'PERM_WRITE' => 2, 'PERM_CREATE' => 4, 'PERM_DELETE' => 8, 'PERM_ADMIN' => 16,
        'PERM_ALL' => 31, 'EPHEMERAL' => 1, 'SEQUENCE' => 2,
        'CONNECTING_STATE' => 1, 'ASSOCIATING_STATE' => 2, 'CONNECTED_STATE' => 3, 'NOTCONNECTED_STATE' => 999,
        'EXPIRED_SESSION_STATE' => -112, 'AUTH_FAILED_STATE' => -113,
        'CREATED_EVENT' => 1, 'DELETED_EVENT' => 2, 'CHANGED_EVENT' => 3, 'CHILD_EVENT' => 4, 'SESSION_EVENT' => -1,
        'NOTWATCHING_EVENT' => -2,
        'LOG_LEVEL_ERROR' => 1, 'LOG_LEVEL_WARN' => 2, 'LOG_LEVEL_INFO' => 3, 'LOG_LEVEL_DEBUG' => 4,
        'OK' => 0, 'SYSTEMERROR' => -1, 'RUNTIMEINCONSISTENCY' => -2, 'DATAINCONSISTENCY' => -3,
        'CONNECTIONLOSS' => -4, 'MARSHALLINGERROR' => -5, 'UNIMPLEMENTED' => -6, 'OPERATIONTIMEOUT' => -7,
        'BADARGUMENTS' => -8, 'INVALIDSTATE' => -9, 'NEWCONFIGNOQUORUM' => -13, 'RECONFIGINPROGRESS' => -14,
        'APIERROR' => -100, 'NONODE' => -101, 'NOAUTH' => -102, 'BADVERSION' => -103,
        'NOCHILDRENFOREPHEMERALS' => -108, 'NODEEXISTS' => -110, 'NOTEMPTY' => -111, 'SESSIONEXPIRED' => -112,
        'INVALIDCALLBACK' => -113, 'INVALIDACL' => -114, 'AUTHFAILED' => -115, 'CLOSING' => -116,
        'NOTHING' => -117, 'SESSIONMOVED' => -118,
    ];

    public function testLibrariesFindTheExtensionUnderBothNames(): void
    {
        self::assertTrue(extension_loaded('zookeeper'));
        self::assertTrue(extension_loaded('zk_rs'));
        self::assertMatchesRegularExpression('/^\d+\.\d+\.\d+/', (string) phpversion('zookeeper'));
        self::assertStringContainsString(
            'zookeeper support => enabled',
            $this->php('phpinfo(INFO_MODULES);')->finish(),
        );
    }

    public function testMethodsHaveTheirParametersAndNoReturnTypes(): void
    {
        foreach (self::METHODS as $signature) {
            preg_match('/(\w+)::(\w+)/', $signature, $name);
            $method = new ReflectionMethod($name[1], $name[2]);
            $parameters = implode(', ', array_map(self::describe(...), $method->getParameters()));

            self::assertSame($signature, ($method->isStatic() ? 'static ' : '') . "$name[0]($parameters)");
            self::assertFalse($method->hasReturnType() || $method->hasTentativeReturnType(), $signature);
            self::assertFalse($method->isFinal(), $signature);
        }
    }

    public function testConstantsHaveTheirValues(): void
    {
        $declared = (new ReflectionClass(ZooKeeper::class))->getConstants();

        foreach (self::CONSTANTS as $name => $value) {
            self::assertSame($value, $declared[$name] ?? null, $name);
        }
    }

    public function testProgramsCanThrowEachExceptionThemselves(): void
    {
        self::assertSame(Exception::class, get_parent_class(ZookeeperException::class));
        foreach (['', 'Connection', 'Marshalling', 'OperationTimeout', 'NoNode', 'Authentication', 'Session'] as $one) {
            $error = new ("Zookeeper{$one}Exception")('made by hand', 7, $cause = new Exception());

            self::assertInstanceOf(ZookeeperException::class, $error);
            self::assertSame(
                ['made by hand', 7, $cause, null, false],
                [
                    $error->getMessage(),
                    $error->getCode(),
                    $error->getPrevious(),
                    $error->getPath(),
                    $error->isOutcomeUnknown(),
                ],
            );
        }
    }

    private static function describe(ReflectionParameter $parameter): string
    {
        $name = ($parameter->isPassedByReference() ? '&' : '') . $parameter->name;
        return $parameter->isOptional() ? "[$name]" : $name;
    }
}
