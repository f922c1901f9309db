<?php

// The client, for editors and analysers. The extension is built from these files.

declare(strict_types=1);

/**
 * A ZooKeeper client, with the methods of PECL's `Zookeeper`.
 *
 * Objects with the same servers, timeout and security settings share one session per process, across requests.
 * Ephemeral nodes, locks and watches belong to the object that made them, and end with it or with the request.
 * Every failure is a ZookeeperException.
 *
 * @phpstan-type Stat array{
 *     czxid: int, mzxid: int, ctime: int, mtime: int, version: int, cversion: int, aversion: int,
 *     ephemeralOwner: int, dataLength: int, numChildren: int, pzxid: int
 * }
 * @phpstan-type Acl list<array{perms: int, scheme: string, id: string}>
 */
class ZooKeeper
{
    // Permissions in an ACL.
    public const PERM_READ = 1;
    public const PERM_WRITE = 2;
    public const PERM_CREATE = 4;
    public const PERM_DELETE = 8;
    public const PERM_ADMIN = 16;
    public const PERM_ALL = 31;

    // Flags of create(). A PRESENCE node is an ephemeral node that always comes back after an expiry.
    public const EPHEMERAL = 1;
    public const SEQUENCE = 2;
    public const CONTAINER = 4;
    public const PRESENCE = 8;

    // States of a session.
    public const CONNECTING_STATE = 1;
    public const ASSOCIATING_STATE = 2;
    public const CONNECTED_STATE = 3;
    public const READONLY_STATE = 5;
    public const NOTCONNECTED_STATE = 999;
    public const EXPIRED_SESSION_STATE = -112;
    public const AUTH_FAILED_STATE = -113;

    // A callback's first argument.
    public const CREATED_EVENT = 1;
    public const DELETED_EVENT = 2;
    public const CHANGED_EVENT = 3;
    public const CHILD_EVENT = 4;
    public const SESSION_EVENT = -1;
    public const NOTWATCHING_EVENT = -2;
    public const EPHEMERAL_RESTORED_EVENT = 101;
    public const EPHEMERAL_LOST_EVENT = 102;

    // Levels of setDebugLevel().
    public const LOG_LEVEL_ERROR = 1;
    public const LOG_LEVEL_WARN = 2;
    public const LOG_LEVEL_INFO = 3;
    public const LOG_LEVEL_DEBUG = 4;

    // Codes of exceptions.
    public const OK = 0;
    public const SYSTEMERROR = -1;
    public const RUNTIMEINCONSISTENCY = -2;
    public const DATAINCONSISTENCY = -3;
    public const CONNECTIONLOSS = -4;
    public const MARSHALLINGERROR = -5;
    public const UNIMPLEMENTED = -6;
    public const OPERATIONTIMEOUT = -7;
    public const BADARGUMENTS = -8;
    public const INVALIDSTATE = -9;
    public const NEWCONFIGNOQUORUM = -13;
    public const RECONFIGINPROGRESS = -14;
    public const APIERROR = -100;
    public const NONODE = -101;
    public const NOAUTH = -102;
    public const BADVERSION = -103;
    public const NOCHILDRENFOREPHEMERALS = -108;
    public const NODEEXISTS = -110;
    public const NOTEMPTY = -111;
    public const SESSIONEXPIRED = -112;
    public const INVALIDCALLBACK = -113;
    public const INVALIDACL = -114;
    public const AUTHFAILED = -115;
    public const CLOSING = -116;
    public const NOTHING = -117;
    public const SESSIONMOVED = -118;
    public const NOTREADONLY = -119;
    public const EPHEMERALONLOCALSESSION = -120;
    public const RECONFIGDISABLED = -123;
    public const AUTHREQUIRED = -124;
    public const QUOTAEXCEEDED = -125;
    public const THROTTLEDOP = -127;

    /**
     * Connects in the background, unless the host is empty.
     *
     *     new ZooKeeper('zk1:2181,zk2:2181/myapp');
     *     new ZooKeeper('zookeeper://zk1,zk2/myapp?connect_timeout=2000');
     *
     * @param string $host
     * @param ?callable(int, int, string): mixed $watcher_cb Hears of the session, as for setWatcher().
     * @param ?int $recv_timeout The session timeout in milliseconds; `zookeeper.recv_timeout` by default.
     * @param array<string, scalar> $options persistent, connect_timeout, read_only, auth, sasl_user, sasl_password,
     *     tls, tls_ca, tls_cert, tls_key, acl, max_packet, max_value
     */
    public function __construct(
        #[\SensitiveParameter] $host = '',
        $watcher_cb = null,
        $recv_timeout = null,
        #[\SensitiveParameter] array $options = [],
    ) {
    }

    /**
     * Closes the object if it is open, and connects as the constructor does. Options go in the host string.
     *
     * @param string $host
     * @param ?callable(int, int, string): mixed $watcher_cb Hears of the session, as for setWatcher().
     * @param ?int $recv_timeout The session timeout in milliseconds; `zookeeper.recv_timeout` by default.
     * @return void
     */
    public function connect(#[\SensitiveParameter] $host, $watcher_cb = null, $recv_timeout = null)
    {
    }

    /**
     * Ends this object's ephemeral nodes, locks and watches. A web worker keeps the connection.
     *
     * @return void
     */
    public function close()
    {
    }

    /**
     * Creates a node.
     *
     * @param string $path
     * @param ?string $value
     * @param ?Acl $acl Open to all if null.
     * @param int $flags EPHEMERAL, SEQUENCE, CONTAINER, PRESENCE
     * @return string The real path, with its number if the node is sequential.
     * @implicitly-nullable $acl As in PECL, so that an override with `array $acl = []` still loads.
     */
    public function create($path, $value, ?array $acl = null, $flags = 0)
    {
    }

    /**
     * Creates a node that the server removes once it has been childless and unchanged for this long.
     *
     * @param ?Acl $acl
     * @tentative-return-type
     */
    public function createWithTtl(string $path, ?string $value, int $ttlMs, ?array $acl = null, int $flags = 0): string
    {
    }

    /**
     * Reads a node's data. The callback hears of every later change, deletion and creation, until unwatch().
     *
     * @param string $path
     * @param ?callable(int, int, string): mixed $watcher_cb Takes the event type, the state and the path.
     * @param mixed $stat_info
     * @param-out Stat $stat_info
     * @param int $max_size If positive, the data is cut to this length.
     * @return ?string
     */
    public function get($path, $watcher_cb = null, &$stat_info = null, $max_size = 0)
    {
    }

    /**
     * Reads any number of nodes in as few round trips as fit.
     *
     * @param array<string> $paths
     * @return array<string, string|null|false> Data by path; false for a missing node.
     * @tentative-return-type
     */
    public function getMany(array $paths): array
    {
    }

    /**
     * Writes a node's data.
     *
     * @param string $path
     * @param ?string $value
     * @param int $version The version that the node must have, or -1 for any.
     * @param mixed $stat_info
     * @param-out Stat $stat_info
     * @return true
     */
    public function set($path, $value, $version = -1, &$stat_info = null)
    {
    }

    /**
     * Reads a node's stat. The callback is a watch as for get(), and works on a missing node too.
     *
     * @param string $path
     * @param ?callable(int, int, string): mixed $watcher_cb
     * @return Stat|false
     */
    public function exists($path, $watcher_cb = null)
    {
    }

    /**
     * Lists a node's children, in no order. The callback hears of every later change to the list.
     *
     * @param string $path
     * @param ?callable(int, int, string): mixed $watcher_cb
     * @return list<string>
     */
    public function getChildren($path, $watcher_cb = null)
    {
    }

    /**
     * Deletes a node that has no children.
     *
     * @param string $path
     * @param int $version The version that the node must have, or -1 for any.
     * @return true
     */
    public function delete($path, $version = -1)
    {
    }

    /**
     * Creates the node and its missing parents. Safe against others who do the same.
     *
     * @tentative-return-type
     */
    public function ensurePath(string $path): void
    {
    }

    /**
     * Deletes the node and all below it. Refuses `/`.
     *
     * @tentative-return-type
     */
    public function deleteRecursive(string $path): void
    {
    }

    /**
     * Starts a list of steps that succeed or fail together.
     *
     * @tentative-return-type
     */
    public function transaction(): ZooKeeper\Transaction
    {
    }

    /**
     * Lets the connected server catch up with the leader, so that the next read is current.
     *
     * @tentative-return-type
     */
    public function sync(string $path): void
    {
    }

    /**
     * Lists the session's ephemeral nodes whose paths start with the prefix.
     *
     * @return list<string>
     * @tentative-return-type
     */
    public function getEphemerals(string $prefix = '/'): array
    {
    }

    /**
     * Counts the nodes at every depth below a node.
     *
     * @tentative-return-type
     */
    public function countDescendants(string $path): int
    {
    }

    /**
     * Reads a node's stat and ACL.
     *
     * @param string $path
     * @return array{Stat, Acl}
     */
    public function getAcl($path)
    {
    }

    /**
     * Replaces a node's ACL.
     *
     * @param string $path
     * @param int $version The `aversion` that the node must have, or -1 for any.
     * @param Acl $acl
     * @return true
     */
    public function setAcl($path, $version, $acl)
    {
    }

    /**
     * Adds credentials to this object's later calls. No other object gets them.
     *
     * @param string $scheme Such as `digest`.
     * @param string $cert Such as `user:password`.
     * @param ?callable(int): mixed $completion_cb Takes the result's code.
     * @return true
     */
    public function addAuth($scheme, #[\SensitiveParameter] $cert, $completion_cb = null)
    {
    }

    /**
     * The identities that the server sees on this connection.
     *
     * @return list<array{scheme: string, id: string}>
     * @tentative-return-type
     */
    public function whoAmI(): array
    {
    }

    /**
     * Gives access to the ensemble's membership.
     *
     * @return ZookeeperConfig
     */
    public function getConfig()
    {
    }

    /**
     * Sets the callback for SESSION_EVENT, and for the fate of each ephemeral node after an expiry.
     *
     * @param callable(int, int, string): mixed $watcher_cb
     * @return true
     */
    public function setWatcher($watcher_cb)
    {
    }

    /**
     * Ends this object's watches on a path, or only those with the given callback.
     *
     * @tentative-return-type
     */
    public function unwatch(string $path, ?callable $cb = null): void
    {
    }

    /**
     * Runs the callbacks of the events that wait.
     *
     * @return void
     * @ignores-surplus-arguments
     */
    public static function dispatch()
    {
    }

    /**
     * Sleeps until there are events, runs their callbacks and gives their number. A signal or the timeout, in
     * seconds, ends the sleep.
     *
     * @tentative-return-type
     */
    public static function wait(?float $timeout = null): int
    {
    }

    /**
     * A stream that is readable while events wait, for event loops. While it is open, callbacks run only from
     * dispatch() and the waits.
     *
     * @return resource
     */
    public static function eventStream()
    {
    }

    /**
     * The session's state.
     *
     * @return int One of the *_STATE constants.
     */
    public function getState()
    {
    }

    /**
     * Whether the socket is up and the server answered within two thirds of the session timeout.
     *
     * @tentative-return-type
     */
    public function isConnected(): bool
    {
    }

    /**
     * False while the servers refuse the credentials, or the object is expired for a node that it has lost.
     *
     * @return bool
     */
    public function isRecoverable()
    {
    }

    /**
     * The id of the current session. Waits for the connection.
     *
     * @tentative-return-type
     */
    public function getSessionId(): int
    {
    }

    /**
     * The id and password of the current session.
     *
     * @return array{int, string} `[0, '']` until connected.
     */
    public function getClientId()
    {
    }

    /**
     * The session timeout in milliseconds.
     *
     * @return int
     */
    public function getRecvTimeout()
    {
    }

    /**
     * Describes each session of this process.
     *
     * @return list<array{
     *     servers: string, server: ?string, state: int, session_id: int, timeout: int, objects: int,
     *     requests: int, reconnects: int, expiries: int, watches: int, ephemerals: int
     * }>
     * @tentative-return-type
     */
    public static function stats(): array
    {
    }

    /**
     * Sends the extension's log to a stream instead of PHP's error log, until the request ends.
     *
     * @param resource|string $stream A stream, or the name of one to open.
     * @return bool
     */
    public function setLogStream($stream)
    {
    }

    /**
     * Sets how much is logged, until the request ends.
     *
     * @param int $level One of the LOG_LEVEL_* constants.
     * @return true
     */
    public static function setDebugLevel($level)
    {
    }

    /**
     * Has the sessions that this request opens try their servers in the order given, instead of a random one.
     *
     * @param bool $trueOrFalse
     * @return true
     */
    public static function setDeterministicConnOrder($trueOrFalse)
    {
    }
}
