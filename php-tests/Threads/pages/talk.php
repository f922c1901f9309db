<?php

// The functions that the code of an OpenRequest can use.

declare(strict_types=1);

/** Gives a value to the test's receive(). */
function say(mixed $value, string $as = 'value'): void
{
    fwrite($GLOBALS['channel'], json_encode([$as => $value], JSON_THROW_ON_ERROR) . "\n");
}

/** Waits for the test's send(). */
function hear(): string
{
    return json_decode(fgets($GLOBALS['channel']) ?: exit, flags: JSON_THROW_ON_ERROR);
}

/** The kernel's name for the running thread. */
function thread(): string
{
    return readlink('/proc/thread-self');
}
