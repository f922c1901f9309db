"""A kazoo client for the interoperability tests. It takes the same lines as CuratorPeer.java."""

import functools
import json
import sys

from kazoo.client import KazooClient
from kazoo.exceptions import LockTimeout

client = KazooClient(sys.argv[1], timeout=60)
client.start()


@functools.cache
def lock_at(kind, path):
    recipe, patterns = {
        "lock": (client.Lock, ["-lock-"]),
        "read": (client.ReadLock, ["-__WRIT__"]),
        "write": (client.WriteLock, ["-__WRIT__", "-__READ__"]),
    }[kind]
    return recipe(path, "kazoo", extra_lock_patterns=patterns)


def acquire(lock, milliseconds):
    try:
        return lock.acquire(timeout=int(milliseconds) / 1000)
    except LockTimeout:
        return False


def release(lock):
    return lock.release()


def contend(lock, rounds, file):
    with open(file, "ab", buffering=0) as journal:
        for _ in range(int(rounds)):
            with lock:
                journal.write(b"(peer")
                client.exists("/")
                journal.write(b")")
    return True


for line in sys.stdin:
    verb, kind, path, *arguments = line.split()
    obey = {"acquire": acquire, "release": release, "contend": contend}[verb]
    print(json.dumps(obey(lock_at(kind, path), *arguments)), flush=True)
client.stop()
