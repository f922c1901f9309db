"""kazoo as a worker. bench/README.md has the protocol."""

import itertools
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from time import monotonic_ns

from kazoo.client import KazooClient
from kazoo.recipe.cache import TreeCache, TreeEvent

SMALL_VALUE = bytes(16)


def children(path, n):
    return [f"{path}/{child}" for child in range(n)]


def lock_at(client, path):
    return client.Lock(path, extra_lock_patterns=["-lock-"])


class Peer:
    def __init__(self):
        self.stamps = []
        self.settings = self.client = self.cache = None

    def run(self, verb, count, path, n):
        self.stamps = stamps = []
        if verb == "contend":
            return self.contend(count, path, n)
        if verb == "watch":
            return self.watch(children(path, n))
        step = self.step(verb, path, n)
        stamps.append(monotonic_ns())
        for _ in range(count):
            result = step()
            stamps.append(monotonic_ns())
        return result

    def step(self, verb, path, n):
        client = self.client
        paths = children(path, n) if verb in ("many", "multi") else None
        value = bytes(n)
        lock = lock_at(client, path) if verb == "lock" else None
        if verb == "cached" and self.cache is None:
            self.fill_cache(path)
        return {
            "connect": lambda: self.reconnect(hosts=path) or n,
            "connect-tls": lambda: self.reconnect(hosts=path, use_ssl=True, ca=os.environ["BENCH_CA"]) or n,
            "get": lambda: len(client.get(path)[0]),
            "exists": lambda: client.exists(path).dataLength,
            "set": lambda: client.set(path, value).dataLength,
            # With the stat, since the server keeps only such listings encoded.
            "children": lambda: len(client.get_children(path, include_data=True)[0]),
            "many": lambda: self.read(paths),
            "multi": lambda: self.commit(paths),
            "lock": lambda: int(lock.acquire() and lock.release()),
            "cached": lambda: sum(self.cache.get_data(path).data is not None for _ in range(n)),
        }[verb]

    def open(self):
        client = KazooClient(timeout=30, **self.settings)
        client.start()
        client.exists("/")
        return client

    def reconnect(self, **settings):
        if self.cache:
            self.cache.close()
        if self.client:
            self.client.stop()
            self.client.close()
        self.settings, self.cache = settings, None
        self.client = self.open()

    def read(self, paths, watch=None):
        """kazoo has no multiRead, so its best is to pipeline."""
        return len([reply.get() for reply in [self.client.get_async(path, watch) for path in paths]])

    def commit(self, paths):
        transaction = self.client.transaction()
        for path in paths:
            transaction.set_data(path, SMALL_VALUE)
        return sum(not isinstance(result, Exception) for result in transaction.commit())

    def fill_cache(self, path):
        filled = threading.Event()
        self.cache = TreeCache(self.client, path)
        self.cache.listen(lambda event: event.event_type == TreeEvent.INITIALIZED and filled.set())
        self.cache.start()
        filled.wait()

    def contend(self, turns, path, waiters):
        def take_turns(client):
            lock = lock_at(client, path)
            for _ in range(turns):
                with lock:
                    self.stamps.append(monotonic_ns())
            return 1

        clients = [self.open() for _ in range(waiters)]
        with ThreadPoolExecutor(waiters) as threads:
            finished = sum(threads.map(take_turns, clients))
        for client in clients:
            client.stop()
            client.close()
        return finished

    def watch(self, paths):
        heard, changes = threading.Event(), itertools.count(1)

        def on_change(_event):
            if next(changes) == len(paths):
                self.stamps.append(monotonic_ns())
                heard.set()

        self.read(paths, on_change)
        print("armed", flush=True)
        heard.wait()
        return len(paths)


peer = Peer()
print("connect connect-tls get exists set children many multi lock cached contend watch", flush=True)
for line in sys.stdin:
    words = line.split()
    if len(words) == 1:
        print(*peer.stamps, flush=True)
    else:
        print(peer.run(words[0], int(words[1]), words[2], int(words[3])), flush=True)
