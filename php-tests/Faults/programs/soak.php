<?php

// `make soak`: soak.php OPERATIONS EXPIRIES

declare(strict_types=1);

use ZkRs\Tests\Faults\Soak;
use ZkRs\Tests\Harness\Server;

require __DIR__ . '/../../Harness/autoload.php';

[$operations, $expiries] = array_map('intval', array_slice($argv, 1) + [0, 0]);
if ($operations < 1 || $expiries < 1) {
    fwrite(STDERR, "usage: soak.php OPERATIONS EXPIRIES\n");
    exit(2);
}
$progress = static function (int $done) use ($expiries): void {
    echo $done % 100 === 0 ? "$done of $expiries expiries\n" : '';
};
$soak = new Soak((new Server(quickStart: false))->start(), '/soak', $operations, $expiries, $progress);

printf("%d operations, %d expiries\n%-22s %12s %12s\n", ...[...array_values($soak->work), '', 'warm', 'final']);
foreach ($soak->warm as $name => $figure) {
    printf("%-22s %12d %12d\n", $name, $figure, $soak->final[$name]);
}
echo $soak->drifts() === [] ? 'flat' : 'FAILED: ' . implode('; ', $soak->drifts()), "\n";
exit($soak->drifts() === [] ? 0 : 1);
