"""A short-lived key, printed by a command."""

import asyncio
import shlex
import subprocess
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from gateway_client._errors import KeyCommandError
from gateway_client._options import check_header_value

COMMAND_TIMEOUT = 30


class KeyCommand:
    """Runs the command once for all who are waiting, whichever event loop they are on."""

    def __init__(self, command: str, lifetime: float) -> None:
        self._arguments = shlex.split(command)
        self._lifetime = lifetime
        self._executor = ThreadPoolExecutor(1, "gateway-key")
        self._run: Future[str] | None = None
        self._key = ""
        self._expires = 0.0

    async def key(self) -> str:
        if time.monotonic() < self._expires:
            return self._key
        if self._run is None or self._run.done():
            self._run = self._executor.submit(self._renew)
        return await asyncio.shield(asyncio.wrap_future(self._run))

    def discard(self, refused_key: str) -> None:
        if refused_key == self._key:
            self._expires = 0

    def _renew(self) -> str:
        key = self._output()
        with suppress(ValueError):
            check_header_value(key)
            if key:
                self._key, self._expires = key, time.monotonic() + self._lifetime
                return key
        raise KeyCommandError("The key command must print the key alone, on one line.")

    def _output(self) -> str:
        try:
            output = subprocess.check_output(
                self._arguments,
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=COMMAND_TIMEOUT,
            )
            return output.decode(errors="replace").strip()
        # These exceptions quote the arguments and the output, so they are not passed on.
        except subprocess.CalledProcessError as error:
            problem = f"exited with status {error.returncode}"
        except subprocess.TimeoutExpired:
            problem = f"took over {COMMAND_TIMEOUT} s"
        except OSError as error:
            problem = f"could not start ({error.strerror})"
        raise KeyCommandError(f"The key command {problem}. Run it by hand to see why.")
