<?php

// Prints a PHPUnit filter that leaves out the tests that need a web server, for a PHP that has only a CLI.
// A test needs one if its name or code says so, or the code of a method of its class that it calls.

declare(strict_types=1);

const WEB_SERVER = '/fpm|apache/i';

require __DIR__ . '/../../Harness/autoload.php';
require 'PHPUnit/Autoload.php';

$isForWeb = static function (ReflectionClass $class, string $name, array $seen = []) use (&$isForWeb): bool {
    $method = $class->hasMethod($name) ? $class->getMethod($name) : null;
    if (in_array($name, $seen, true) || !str_starts_with($method->class ?? '', 'ZkRs')) {
        return false;
    }
    $lines = file($method->getFileName());
    $code = implode(array_slice($lines, $method->getStartLine() - 1, $method->getEndLine() - $method->getStartLine()));
    preg_match_all('/(?:\$this->|self::)(\w+)\(/', $code, $calls);
    $callNeedsOne = static fn (string $callee): bool => $isForWeb($class, $callee, [...$seen, $name]);
    return preg_match(WEB_SERVER, $code) || array_filter($calls[1], $callNeedsOne);
};

$leftOut = [];
foreach (glob(dirname(__DIR__, 2) . '/*/*Test.php') as $file) {
    $class = new ReflectionClass('ZkRs\Tests\\' . basename(dirname($file)) . '\\' . basename($file, '.php'));
    foreach (preg_grep('/^test/', get_class_methods($class->name)) as $test) {
        if ($isForWeb($class, $test) || $isForWeb($class, 'setUp')) {
            $leftOut[] = preg_quote("$class->name::$test") . '\b';
        }
    }
}
fprintf(STDERR, "Leaving out %d test methods that need FPM or Apache.\n", count($leftOut));
echo '/^(?!', implode('|', $leftOut), ')/';
