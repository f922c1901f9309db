<?php

declare(strict_types=1);

namespace ZkRs\Tests\Faults;

use ZkRs\Tests\Harness\Record;
use ZkRs\Tests\Harness\Server;

/** Writes a server's first snapshot, for a state that would take days of requests to reach. */
final class Snapshot
{
    private const OPEN_ACL = -1;

    /** A server, not yet started, that has one node whose next sequential child gets the given number. */
    public static function serverWithCounter(string $path, int $counter, string $data = ''): Server
    {
        $bytes = 'ZKSN' . pack('NJ', 2, -1) . pack('NN', 0, 0); // The version and database; no sessions, no ACLs.
        foreach (['', '/zookeeper', '/zookeeper/quota', '/zookeeper/config'] as $builtIn) {
            $bytes .= self::node($builtIn, 0, '');
        }
        $bytes .= self::node($path, $counter, $data) . Record::sized('/');
        $bytes .= pack('J', hexdec(hash('adler32', $bytes))) . Record::sized('/');
        $server = new Server();
        mkdir("$server->folder/version-2");
        file_put_contents("$server->folder/version-2/snapshot.1", $bytes);
        return $server;
    }

    private static function node(string $path, int $counter, string $data): string
    {
        // czxid, mzxid, ctime, mtime; version, cversion, aversion; ephemeralOwner, pzxid
        $stat = pack('JJJJ', 1, 1, 0, 0) . pack('NNN', 0, $counter, 0) . pack('JJ', 0, 1);
        return Record::sized($path) . Record::sized($data) . pack('J', self::OPEN_ACL) . $stat;
    }
}
