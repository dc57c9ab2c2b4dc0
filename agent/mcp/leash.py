"""Runs a stdio server so that it cannot outlive Bobbin, or write to Bobbin's log.

The MCP library starts this file as a script, as the leader of a new process group and in the
server's own folder. It imports only the standard library.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections import deque
from pathlib import Path

ORDERS = "BOBBIN_MCP_SERVER"
LAST_OUTPUT = "last-output"


def main() -> None:
    orders = json.loads(os.environ.pop(ORDERS))
    output: deque[bytes] = deque(maxlen=20)
    # The group's SIGTERM is for the server. This process stays to clear up after it.
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        run(sys.argv[1:], orders["environment"], orders["parent"], output)
        Path(LAST_OUTPUT).write_bytes(b"".join(output.copy()))
        if os.getppid() != orders["parent"]:
            shutil.rmtree(orders["folder"], ignore_errors=True)
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)


def run(command: list[str], environment: dict[str, str], parent: int, output: deque[bytes]) -> None:
    """Return once the server or Bobbin has ended."""
    try:
        server = subprocess.Popen(command, env=os.environ | environment, stderr=subprocess.PIPE)
    except OSError as error:
        output.append(f"{command[0]}: {error.strerror}".encode())
        return
    reader = threading.Thread(target=output.extend, args=[server.stderr], daemon=True)
    waiter = threading.Thread(target=server.wait, daemon=True)
    reader.start()
    waiter.start()
    while waiter.is_alive() and os.getppid() == parent:
        waiter.join(0.5)
    server.kill()
    reader.join(0.2)


if __name__ == "__main__":
    main()
