<?php

// One turn in an FPM request. Half of the requests end without letting go.

declare(strict_types=1);

use ZkRs\Tests\Chaos\Bait;
use ZkRs\Tests\Chaos\Contender;
use ZkRs\Tests\Chaos\History;

mt_srand((int) $_GET['seed']);
$contender = Contender::named($_GET['who'], $host, new History($history), new Bait($folder));
say($contender->contend(letsGo: mt_rand(0, 1) === 1));
