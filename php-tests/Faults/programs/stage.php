<?php

// Plays scenes: in the CLI one for each order, under FPM the one in the query.

declare(strict_types=1);

use ZkRs\Tests\Faults\Stage;

if (PHP_SAPI !== 'cli') {
    (new Stage($host, $_GET['path']))->play($_GET['deed'], $_GET['place']);
    exit('survived');
}
while ($scene = hear()) {
    try {
        (new Stage($host, $scene['path']))->play($scene['deed'], $scene['place']);
        $outcome = 'returned';
    } catch (Throwable $thrown) {
        $outcome = $thrown::class;
        unset($thrown);
    }
    gc_collect_cycles();
    say($outcome);
}
