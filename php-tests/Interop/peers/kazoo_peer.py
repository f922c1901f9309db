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
    if kind == "election":
        return client.Election(path, "kazoo").lock
    return {"lock": client.Lock, "read": client.ReadLock, "write": client.WriteLock}[kind](path, "kazoo")


def acquire(lock, milliseconds):
    try:
        return lock.acquire(timeout=int(milliseconds) / 1000)
    except LockTimeout:
        return False


def release(lock):
    return lock.release()


def contenders(lock):
    return lock.contenders()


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
    obey = {"acquire": acquire, "release": release, "list": contenders, "contend": contend}[verb]
    print(json.dumps(obey(lock_at(kind, path), *arguments)), flush=True)
client.stop()
