<?php

// The exceptions.

declare(strict_types=1);

/** Any failure. getCode() is one of ZooKeeper's codes, and the message names the path or cause. */
class ZookeeperException extends Exception
{
    /**
     * The path that the failed call was about.
     *
     * @tentative-return-type
     */
    public function getPath(): ?string
    {
    }

    /**
     * True if a write was sent and its reply lost, so that it may or may not have happened.
     *
     * @tentative-return-type
     */
    public function isOutcomeUnknown(): bool
    {
    }
}

/** No server could be reached, a reply was lost, or the object is not open. */
class ZookeeperConnectionException extends ZookeeperException
{
}

/** A request or reply could not be encoded or decoded. */
class ZookeeperMarshallingException extends ZookeeperException
{
}

/** The server gave up on the request. */
class ZookeeperOperationTimeoutException extends ZookeeperException
{
}

/** The credentials were refused, or do not allow this. */
class ZookeeperAuthenticationException extends ZookeeperException
{
}

/** This object lost an ephemeral node, or inherited it through a fork, and may not act as its holder. */
class ZookeeperSessionException extends ZookeeperException
{
}

/** The node, or the parent of a new one, does not exist. */
class ZookeeperNoNodeException extends ZookeeperException
{
}

/** The path is taken. */
class ZookeeperNodeExistsException extends ZookeeperException
{
}

/** The node has another version than the one given. */
class ZookeeperBadVersionException extends ZookeeperException
{
}

/** The node has children. */
class ZookeeperNotEmptyException extends ZookeeperException
{
}

/** An ephemeral node cannot be a parent. */
class ZookeeperNoChildrenForEphemeralsException extends ZookeeperException
{
}

/** A signal with a PHP handler ended a wait. */
class ZookeeperInterruptedException extends ZookeeperException
{
}

/** The lock did not come free in time. */
class ZookeeperLockTimeoutException extends ZookeeperException
{
}

/** The lock is not surely held any more, so someone else may have had it. */
class ZookeeperLockLostException extends ZookeeperException
{
}
