<?php

// The child's side of PhpProcess: one JSON value per line.

declare(strict_types=1);

/** Gives a value to the parent's receive(), or to a response's json(). */
function say(mixed $value): void
{
    echo json_encode($value, JSON_THROW_ON_ERROR | JSON_PRESERVE_ZERO_FRACTION), "\n";
}

/** Waits for the parent's send(). Null once the parent has called finish(). */
function hear(): mixed
{
    $line = fgets(STDIN);
    return $line === false ? null : json_decode($line, true, flags: JSON_THROW_ON_ERROR);
}
