<?php

// Does for Debian's frameworks and our package what Composer does in an application.

declare(strict_types=1);

require_once 'Symfony/Component/Lock/autoload.php';

spl_autoload_register(static function (string $class): void {
    if (preg_match('/^ZkRs\\\\Frameworks\\\\(.+)/', $class, $match)) {
        require dirname(__DIR__, 2) . '/frameworks/src/' . strtr($match[1], '\\', '/') . '.php';
    }
});
