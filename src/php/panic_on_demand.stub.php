<?php

// The function that only the build for the panic tests has.

declare(strict_types=1);

/** Panics in the `reactor`, on the `keeper`, or else in the call. */
function zk_rs_panic(string $where): void
{
}
