"""counting_launcher.py RANKS COMMAND...: starts a job under PMI-1, and prints how many values it fetched."""

import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

ranks, command = int(sys.argv[1]), sys.argv[2:]
barrier = threading.Barrier(ranks, timeout=60)
published: dict[str, str] = {}
visible: dict[str, str] = {}
fetched: list[str] = []


def answer(words: dict[str, str]) -> str:
    """A value can be fetched only after the barrier that follows it."""
    if words["cmd"] == "put":
        published[words["key"]] = words["value"]
    elif words["cmd"] == "barrier_in":
        if barrier.wait() == 0:
            visible.update(published)
        barrier.wait()
    elif words["cmd"] == "get":
        fetched.append(words["key"])
        return f"rc=0 value={visible[words['key']]}" if words["key"] in visible else "rc=1"
    return "rc=0 kvsname=job"


def serve(rank: int) -> int:
    ours, theirs = socket.socketpair()
    place = {"PMI_FD": str(theirs.fileno()), "PMI_RANK": str(rank), "PMI_SIZE": str(ranks)}
    with theirs:
        process = subprocess.Popen(
            command, env=os.environ | place, pass_fds=[theirs.fileno()], stdout=subprocess.DEVNULL
        )
    for line in ours.makefile():
        ours.sendall(f"cmd=reply {answer(dict(word.split('=', 1) for word in line.split()))}\n".encode())
    return process.wait()


with ThreadPoolExecutor(ranks) as pool:
    failed = any(list(pool.map(serve, range(ranks))))
print(len(fetched))
sys.exit(failed)
