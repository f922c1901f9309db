<?php

// Dynamic reconfiguration.

declare(strict_types=1);

/**
 * The ensemble's membership, from ZooKeeper::getConfig(). Changes need `reconfigEnabled` and the right to make
 * them.
 *
 * @phpstan-import-type Stat from ZooKeeper
 */
class ZookeeperConfig
{
    /**
     * Reads the configuration. The callback hears of every later change.
     *
     * @param ?callable(int, int, string): mixed $watcher_cb
     * @param mixed $stat_info
     * @param-out Stat $stat_info
     * @return string
     */
    public function get($watcher_cb = null, &$stat_info = null)
    {
    }

    /**
     * Replaces all members.
     *
     * @param string $members `server.N=…` entries, separated by commas.
     * @param int $version The version that the configuration must have, or -1 for any.
     * @param mixed $stat_info
     * @param-out Stat $stat_info
     * @return string The new configuration.
     */
    public function set($members, $version = -1, &$stat_info = null)
    {
    }

    /**
     * Adds members.
     *
     * @param string $members `server.N=…` entries, separated by commas.
     * @param int $version The version that the configuration must have, or -1 for any.
     * @param mixed $stat_info
     * @param-out Stat $stat_info
     * @return string The new configuration.
     */
    public function add($members, $version = -1, &$stat_info = null)
    {
    }

    /**
     * Removes members.
     *
     * @param string $members Server ids, separated by commas.
     * @param int $version The version that the configuration must have, or -1 for any.
     * @param mixed $stat_info
     * @param-out Stat $stat_info
     * @return string The new configuration.
     */
    public function remove($members, $version = -1, &$stat_info = null)
    {
    }
}
