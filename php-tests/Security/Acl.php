<?php

declare(strict_types=1);

namespace ZkRs\Tests\Security;

/** Access control lists as the server stores them. */
final class Acl
{
    /** @return list<array{perms: int, scheme: string, id: string}> Everything for one identity. */
    public static function only(string $scheme, string $id): array
    {
        return [['perms' => 31, 'scheme' => $scheme, 'id' => $id]];
    }

    /** @return list<array{perms: int, scheme: string, id: string}> Everything for `user:password`. */
    public static function forPassword(string $credentials): array
    {
        return self::only('digest', self::digest($credentials));
    }

    /** The id under which the server knows `user:password`. */
    public static function digest(string $credentials): string
    {
        return strstr($credentials, ':', true) . ':' . base64_encode(sha1($credentials, true));
    }
}
