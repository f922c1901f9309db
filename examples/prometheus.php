<?php

// Prints ZooKeeper::stats() in Prometheus's text format. The figures are those of this process, which
// under FPM is the worker that serves the scrape; the pid label keeps the workers' series apart.

declare(strict_types=1);

// Without a session yet, a fresh worker would have nothing to report.
$zk = new ZooKeeper(getenv('ZOOKEEPER') ?: 'localhost:2181');

$metrics = [
    'connected' => ['connected', 'gauge', 'Whether the session has a connection.'],
    'requests' => ['requests_total', 'counter', 'Requests sent.'],
    'reconnects' => ['reconnects_total', 'counter', 'Connections made after the first.'],
    'expiries' => ['expiries_total', 'counter', 'Sessions that expired and were replaced.'],
    'watches' => ['watches', 'gauge', 'Watches that are armed.'],
    'ephemerals' => ['ephemeral_nodes', 'gauge', 'Ephemeral nodes owned, those of locks included.'],
];
$sessions = ZooKeeper::stats();

header('Content-Type: text/plain; version=0.0.4');
foreach ($metrics as $field => [$name, $type, $help]) {
    echo "# HELP zk_rs_$name $help\n# TYPE zk_rs_$name $type\n";
    // Not the session id as a label: every expiry would start a new series.
    foreach ($sessions as $index => $session) {
        $session['connected'] = (int) ($session['state'] === ZooKeeper::CONNECTED_STATE);
        $servers = addcslashes($session['servers'], "\\\"\n");
        $labels = sprintf('pid="%d",index="%d",servers="%s"', (int) getmypid(), $index, $servers);
        printf("zk_rs_%s{%s} %d\n", $name, $labels, $session[$field]);
    }
}
