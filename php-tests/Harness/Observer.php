<?php

declare(strict_types=1);

namespace ZkRs\Tests\Harness;

use RuntimeException;

/**
 * The server's view of the tree, and "another client" in a test: a session of its own that does not
 * go through the extension. A refusal is a RuntimeException whose code is ZooKeeper's.
 */
final class Observer implements Stoppable
{
    public const EPHEMERAL = 1;
    public const SEQUENCE = 2;
    private const NO_NODE = -101;
    private const NODE_EXISTS = -110;
    private const OPEN = [['perms' => 31, 'scheme' => 'world', 'id' => 'anyone']];

    private ?Wire $wire = null;

    /** @param ?string $auth Digest credentials, `user:password`. */
    public function __construct(private string $address, private ?string $auth = null)
    {
    }

    public function sessionId(): int
    {
        return $this->wire()->sessionId;
    }

    /** @param ?list<array{perms: int, scheme: string, id: string}> $acl */
    public function create(string $path, ?string $value = '', ?array $acl = null, int $flags = 0): string
    {
        $body = Record::sized($value) . pack('N', count($acl ?? self::OPEN));
        foreach ($acl ?? self::OPEN as $entry) {
            $body .= pack('N', $entry['perms']) . Record::sized($entry['scheme']) . Record::sized($entry['id']);
        }
        return (string) $this->call(Opcode::CREATE, $path, $body . pack('N', $flags))?->buffer();
    }

    public function ensurePath(string $path): void
    {
        $prefix = '';
        foreach (explode('/', substr($path, 1)) as $name) {
            $prefix .= "/$name";
            try {
                $this->create($prefix);
            } catch (RuntimeException $refusal) {
                if ($refusal->getCode() !== self::NODE_EXISTS) {
                    throw $refusal;
                }
            }
        }
    }

    /** False if there is no such node. */
    public function get(string $path): string|null|false
    {
        $reply = $this->call(Opcode::GET_DATA, $path, "\0", mayBeMissing: true);
        return $reply === null ? false : $reply->buffer();
    }

    public function set(string $path, ?string $value): void
    {
        $this->call(Opcode::SET_DATA, $path, Record::sized($value) . pack('N', -1));
    }

    /** @return array<string, int>|false The stat, with the keys of ZooKeeper::exists(). */
    public function exists(string $path): array|false
    {
        return $this->call(Opcode::EXISTS, $path, "\0", mayBeMissing: true)?->stat() ?? false;
    }

    /** @return list<string> Sorted names; none if there is no such node. */
    public function getChildren(string $path): array
    {
        $reply = $this->call(Opcode::GET_CHILDREN, $path, "\0", mayBeMissing: true);
        $names = $reply?->vector($reply->buffer(...)) ?? [];
        sort($names, SORT_STRING);
        return $names;
    }

    /** @return list<array{perms: int, scheme: string, id: string}> */
    public function getAcl(string $path): array
    {
        $reply = $this->call(Opcode::GET_ACL, $path);
        return $reply->vector(
            static fn (): array => ['perms' => $reply->int(), 'scheme' => $reply->buffer(), 'id' => $reply->buffer()],
        );
    }

    public function delete(string $path): void
    {
        $this->call(Opcode::DELETE, $path, pack('N', -1));
    }

    public function deleteRecursive(string $path): void
    {
        foreach ($this->getChildren($path) as $name) {
            $this->deleteRecursive("$path/$name");
        }
        $this->call(Opcode::DELETE, $path, pack('N', -1), mayBeMissing: true);
    }

    /** Lets a follower catch up with its leader. */
    public function sync(): void
    {
        $this->call(Opcode::SYNC, '/');
    }

    /** Ends the session, and with it the observer's ephemeral nodes. */
    public function stop(): void
    {
        if ($this->wire?->isOpen()) {
            $this->wire->call(Opcode::CLOSE_SESSION);
        }
        $this->wire = null;
    }

    private function call(int $opcode, string $path, string $body = '', bool $mayBeMissing = false): ?Record
    {
        [$error, $reply] = $this->wire()->call($opcode, Record::sized($path) . $body);
        return match (true) {
            $error === 0 => $reply,
            $error === self::NO_NODE && $mayBeMissing => null,
            default => throw new RuntimeException("the server refused request type $opcode on $path: $error", $error),
        };
    }

    /** After a restart of the server, resumes the session if it still lives. */
    private function wire(): Wire
    {
        if ($this->wire?->isOpen()) {
            return $this->wire;
        }
        $wire = new Wire($this->address, $this->wire->sessionId ?? 0, $this->wire->password ?? '');
        $this->wire = $wire->sessionId === 0 ? new Wire($this->address) : $wire;
        if ($this->auth !== null) {
            $this->wire->call(Opcode::AUTH, pack('N', 0) . Record::sized('digest') . Record::sized($this->auth));
        }
        return $this->wire;
    }
}
