import asyncio
import socket
import subprocess

import pytest

from bot.programs import ProgramError, conda_programs


@pytest.fixture
def go_offline(monkeypatch):
    """Sends every request to a proxy that refuses it."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))

        def go_offline():
            for name in ("https_proxy", "HTTPS_PROXY"):
                monkeypatch.setenv(name, f"http://127.0.0.1:{closed.getsockname()[1]}")
            for name in ("no_proxy", "NO_PROXY"):
                monkeypatch.delenv(name, raising=False)

        yield go_offline


async def test_a_program_is_fetched_once_and_then_needs_no_network(tmp_path, go_offline):
    first, second = await asyncio.gather(*(conda_programs(tmp_path, "zstd") for _ in range(2)))
    go_offline()

    assert first == second == await conda_programs(tmp_path, "zstd")
    assert b"Zstandard" in await asyncio.to_thread(subprocess.check_output, [first / "zstd", "-V"])


async def test_offline_the_error_says_what_to_do(tmp_path, go_offline):
    go_offline()

    with pytest.raises(ProgramError, match=r"Could not fetch zstd .* check the connection"):
        await conda_programs(tmp_path, "zstd")
