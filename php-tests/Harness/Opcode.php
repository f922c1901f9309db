<?php

declare(strict_types=1);

namespace ZkRs\Tests\Harness;

/** The request types of ZooKeeper's protocol. */
final class Opcode
{
    public const CREATE = 1;
    public const DELETE = 2;
    public const EXISTS = 3;
    public const GET_DATA = 4;
    public const SET_DATA = 5;
    public const GET_ACL = 6;
    public const SET_ACL = 7;
    public const GET_CHILDREN = 8;
    public const SYNC = 9;
    public const PING = 11;
    public const GET_CHILDREN2 = 12;
    public const MULTI = 14;
    public const CREATE2 = 15;
    public const RECONFIG = 16;
    public const REMOVE_WATCHES = 18;
    public const CREATE_CONTAINER = 19;
    public const CREATE_TTL = 21;
    public const MULTI_READ = 22;
    public const AUTH = 100;
    public const SET_WATCHES = 101;
    public const SASL = 102;
    public const SET_WATCHES2 = 105;
    public const ADD_WATCH = 106;
    public const CLOSE_SESSION = -11;

    public const ANY_CREATE = [self::CREATE, self::CREATE2, self::CREATE_CONTAINER, self::CREATE_TTL];
    public const ANY_GET_CHILDREN = [self::GET_CHILDREN, self::GET_CHILDREN2];
}
