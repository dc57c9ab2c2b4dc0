"""One Postgres server on this machine: its files, its account and its process."""

import asyncio
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote, urlencode

from bot.file_lock import is_locked, try_lock
from bot.programs import ProgramError

SUPERUSER = "bobbin"

_LOCALE = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
# macOS allows 103 bytes, of which Postgres needs some for "/.s.PGSQL.5432".
_LONGEST_SOCKET_FOLDER = 85
_PATIENCE_SECONDS = 120


def unprivileged() -> dict[str, Any]:
    """Arguments with which `subprocess` leaves root, since Postgres refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    for name in ("postgres", "nobody"):
        with suppress(KeyError):
            account = pwd.getpwnam(name)
            return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
    raise ProgramError(
        "Postgres cannot run as root, and there is no `postgres` or `nobody` account. "
        "Run Bobbin as another user, or set DATABASE_URL."
    )


def can_reach(path: Path, account: Mapping[str, Any]) -> bool:
    """Whether the account may enter the folder."""
    return not account or subprocess.call(["/bin/sh", "-c", 'test -x "$0"', path], **account) == 0


@dataclass(frozen=True)
class PostgresServer:
    """The caller sees to it that only one process at a time starts or stops the server."""

    programs: Path
    folder: Path

    @property
    def data(self) -> Path:
        return self.folder / "data"

    @property
    def log(self) -> Path:
        return self.folder / "postgres.log"

    def url(self, database: str) -> str:
        port, socket_folder = self._status()[3:5]
        address = urlencode({"host": socket_folder, "port": port}, quote_via=quote)
        return f"postgresql://{SUPERUSER}@/{quote(database, safe='')}?{address}"

    async def start(self, settings: Mapping[str, str]) -> None:
        """Return once the server takes connections, whether or not it was running before."""
        if not self.data.exists():
            await asyncio.to_thread(self._create)
        started = None
        async for _ in self._polls("start"):
            if self._is_ready():
                return
            if started and started.returncode is not None:
                raise self._failure("start")
            started = started or self._spawn_unless_alive(settings)

    async def stop(self, how: signal.Signals = signal.SIGINT) -> None:
        """SIGINT is Postgres's fast shutdown. After SIGQUIT, it recovers as from a crash."""
        status: list[str] = []
        async for _ in self._polls("stop"):
            if not self._is_alive():
                break
            # A server that has only just been started has yet to write its pid file.
            if not status and (status := self._status()):
                with suppress(ProcessLookupError):
                    os.kill(int(status[0]), how)
        self._remove_leftovers(status or self._status())

    def _create(self) -> None:
        """Build the data folder under another name, so that half of one is never taken for one."""
        for abandoned in self.folder.glob("new-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        draft = self._private(tempfile.mkdtemp(dir=self.folder, prefix="new-"))
        options = ["--auth=trust", "--encoding=UTF8", f"--locale={_LOCALE}", "-U", SUPERUSER]
        if self._launch("initdb", draft, options).wait() != 0:
            shutil.rmtree(draft)
            raise self._failure("create its data folder")
        draft.rename(self.data)

    def _spawn_unless_alive(self, settings: Mapping[str, str]) -> subprocess.Popen[bytes] | None:
        # Every server process inherits this lock. Unlike a process id, it is never stale or reused.
        with (self.folder / "server.lock").open("a") as lock:
            if not try_lock(lock):
                return None
            self._remove_leftovers(self._status())
            socket_folder = self._socket_folder()
            defaults = {
                "listen_addresses": "",
                "unix_socket_directories": f'"{socket_folder}"',
                "timezone": "UTC",
                # Statements and the details of errors can hold what people wrote.
                "log_min_error_statement": "panic",
                "log_error_verbosity": "terse",
                "log_checkpoints": "off",
            }
            options = [f"--{name}={value}" for name, value in {**defaults, **settings}.items()]
            server = self._launch("postgres", self.data, options, lock)
        threading.Thread(target=self._reap, args=(server, socket_folder), daemon=True).start()
        return server

    def _reap(self, server: subprocess.Popen[bytes], socket_folder: Path) -> None:
        """A server that fails to start leaves no pid file to say where its socket folder was."""
        server.wait()
        if socket_folder != self.data:
            shutil.rmtree(socket_folder, ignore_errors=True)

    def _launch(
        self, program: str, data: Path, options: list[str], *inherited: IO[str]
    ) -> subprocess.Popen[bytes]:
        account = self._account()
        # Where a parent folder shuts the account out, Linux still lets it use its working
        # directory. So no permission has to be loosened.
        path = data if can_reach(data, account) else "/proc/self/cwd"
        with self.log.open("a") as log:
            return subprocess.Popen(
                [self.programs / program, "-D", path, *options],
                cwd=data,
                env={"PATH": os.defpath, "LC_ALL": _LOCALE},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[file.fileno() for file in inherited],
                # Out of the terminal's reach, so that after Ctrl-C the bot can finish its answers.
                start_new_session=True,
                **account,
            )

    def _socket_folder(self) -> Path:
        """The socket asks for no password, so only the server's account may enter its folder."""
        fits = len(bytes(self.data)) <= _LONGEST_SOCKET_FOLDER
        is_plain = not set(str(self.data)) & set(',"')
        is_private = self.data.stat().st_mode & 0o077 == 0
        if fits and is_plain and is_private and can_reach(self.data, self._account()):
            return self.data
        return self._private(tempfile.mkdtemp(dir="/tmp", prefix="bobbin-socket-"))

    def _account(self) -> dict[str, Any]:
        """Root starts an existing server as whoever owns its data."""
        if os.geteuid() == 0 and self.data.exists() and (owner := self.data.stat()).st_uid != 0:
            return {"user": owner.st_uid, "group": owner.st_gid, "extra_groups": []}
        return unprivileged()

    def _private(self, folder: str) -> Path:
        if account := self._account():
            os.chown(folder, account["user"], account["group"])
        return Path(folder)

    def _remove_leftovers(self, status: list[str]) -> None:
        """Postgres would refuse to start if the process id in these files had been reused."""
        for path in (self.data / "postmaster.pid", *self.data.glob(".s.PGSQL.*")):
            path.unlink(missing_ok=True)
        if len(status) > 4 and status[4].startswith("/tmp/bobbin-socket-"):
            shutil.rmtree(Path("/tmp") / Path(status[4]).name, ignore_errors=True)

    def _status(self) -> list[str]:
        """The pid file's lines: pid, data, time, port, socket folder, address, memory, state."""
        try:
            return (self.data / "postmaster.pid").read_text().splitlines()
        except FileNotFoundError:
            return []

    def _is_alive(self) -> bool:
        return is_locked(self.folder / "server.lock")

    def _is_ready(self) -> bool:
        from psycopg import pq

        if len(self._status()) < 8 or not self._is_alive():
            return False
        return pq.PGconn.ping(self.url("postgres").encode()) == pq.Ping.OK

    async def _polls(self, action: str) -> AsyncIterator[None]:
        for _ in range(_PATIENCE_SECONDS * 50):
            yield
            await asyncio.sleep(0.02)
        raise self._failure(f"{action} within {_PATIENCE_SECONDS} seconds")

    def _failure(self, action: str) -> ProgramError:
        last_lines = "\n".join(self.log.read_text(errors="replace").strip().splitlines()[-4:])
        return ProgramError(
            f"The embedded Postgres could not {action}. Fix the cause below, or set DATABASE_URL "
            f"to use another server. From {self.log}:\n{last_lines}"
        )
