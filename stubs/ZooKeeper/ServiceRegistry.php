<?php

// The service discovery recipe.

declare(strict_types=1);

namespace ZooKeeper;

/** Living instances of named services, in the format of Curator's service discovery. */
final class ServiceRegistry
{
    /** An instance is the node `path/name/id`. */
    public function __construct(\ZooKeeper $zk, string $path)
    {
    }

    /**
     * Announces an instance until unregister(), the client's close() or the end of the request, and gives its id.
     * The payload is stored as JSON.
     */
    public function register(
        string $name,
        string $address,
        int $port,
        ?int $sslPort = null,
        mixed $payload = null,
        ?string $id = null,
    ): string {
    }

    /** Withdraws an instance that was registered here, or without an id all of that name. */
    public function unregister(string $name, ?string $id = null): void
    {
    }

    /**
     * The living instances of a service.
     *
     * @return list<array{
     *     name: string, id: string, address: ?string, port: ?int, sslPort: ?int, payload: mixed,
     *     registrationTimeUTC: int, serviceType: string, uriSpec: mixed
     * }>
     */
    public function instances(string $name): array
    {
    }
}
