<?php

// The functions.

declare(strict_types=1);

/**
 * The same as ZooKeeper::dispatch().
 *
 * @return void
 * @ignores-surplus-arguments
 */
function zookeeper_dispatch()
{
}
