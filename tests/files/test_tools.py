import asyncio
import os
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.files.editing import replace_once
from agent.tool import RESULT_CAP, ToolError
from agent.tools.files import file_tools
from tests.files import samples
from tests.files.calling import caller

both_places = pytest.mark.parametrize("path", ["notes.md", "workspace/new/notes.md"])

CHANGES = {"write_file": {"content": "new"}, "edit_file": {"old": "old", "new": "new"}}


async def test_a_written_file_is_shared_and_stays_in_its_conversation(call, database):
    written = await call("write_file", path="./plan.md", content="# Plan")
    other = await caller(database, file_tools(None), conversation="another")

    assert written.shared_files == ["plan.md"]
    assert not call.needs_approval("write_file", path="plan.md")
    assert (await call("list_files")).text == "plan.md (6 bytes)\nworkspace/"
    assert (await other("list_files")).text == "There are no files."
    with pytest.raises(ToolError, match="no file"):
        await other("read_file", path="plan.md")


@both_places
async def test_pages_fit_the_cap_and_add_up_to_the_file(call, path):
    content = "".join(f"línea {number} 🎉\n" for number in range(3000))
    await call("write_file", path=path, content=content)

    read, offset = "", 0
    while offset is not None:
        page = (await call("read_file", path=path, offset=offset)).text
        text, _, note = page.rpartition("\n[")
        onward = re.search(r"offset=(\d+)", note)
        read, offset = read + text, int(onward[1]) if onward else None
        assert len(page) <= RESULT_CAP

    assert read == content
    assert "Nothing at offset" in (await call("read_file", path=path, offset=10**6)).text


async def test_offsets_into_a_kept_result_count_its_own_characters(call, files):
    await files.write("results/1.txt", b"a\r\nb\r\nrest", "question")

    assert (await call("read_file", path="results/1.txt", offset=6)).text.startswith("rest")


async def test_parallel_edits_of_one_workspace_file_all_count(call):
    path = "workspace/letters.txt"
    await call("write_file", path=path, content="a b c d e")

    await asyncio.gather(*(call("edit_file", path=path, old=x, new=x.upper()) for x in "abcde"))

    assert (await call("read_file", path=path)).text == "A B C D E"


@both_places
@pytest.mark.parametrize(
    ("old", "problem"), [("aa", "more than once"), ("b", "not in the file"), ("", "empty")]
)
async def test_an_edit_needs_exactly_one_match(call, path, old, problem):
    await call("write_file", path=path, content="aaa")

    with pytest.raises(ToolError, match=problem):
        await call("edit_file", path=path, old=old, new="x")
    assert (await call("read_file", path=path)).text == "aaa"


async def test_an_edit_keeps_line_ends_mark_and_permissions(call, workspace):
    script = workspace / "run.bat"
    script.write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\nthree\n")
    script.chmod(0o750)

    result = await call("edit_file", path="workspace/run.bat", old="one\ntwo", new="1\n1.5\n2")

    assert script.read_bytes() == b"\xef\xbb\xbf1\r\n1.5\r\n2\r\nthree\n"
    assert script.stat().st_mode & 0o777 == 0o750
    assert not result.shared_files
    assert list(workspace.iterdir()) == [script]


lines = st.text("ab \n.*\\", max_size=20)


@settings(derandomize=True, database=None, deadline=None)
@given(lines, lines, lines, lines, st.sampled_from(["\n", "\r\n", "\r"]))
def test_an_edit_is_the_same_whatever_the_line_ends(before, old, new, after, line_end):
    def saved(middle):
        return f"top\n{before}<{middle}>{after}".replace("\n", line_end).encode()

    assert replace_once(saved(old), f"<{old}>", f"<{new}>") == saved(new)


async def test_a_workspace_document_is_converted_afresh_when_it_changes(call, workspace):
    for words in ("First draft", "Final copy"):
        (workspace / "spec.pdf").write_bytes(samples.pdf([words]))

        assert (await call("read_file", path="workspace/spec.pdf")).text.endswith(words)
    assert "workspace/spec.pdf (" in (await call("list_files", path="workspace/")).text


async def test_text_is_not_written_under_a_documents_name(call):
    with pytest.raises(ToolError, match="Only text"):
        await call("write_file", path="report.docx", content="Not a Word file")


@pytest.mark.parametrize(
    "path",
    [
        *("workspace/a", "./workspace/a", " workspace//a ", "workspace/./a", "workspace/a/"),
        *("/workspace/a", "x/../workspace/a", "Workspace/a", "workspace\\a", "ｗorkspace/a"),
        *("workspace/a\0", "workspace", b"workspace/a", ["workspace/a"], None),
    ],
)
@pytest.mark.parametrize("tool", ["write_file", "edit_file"])
async def test_no_spelling_reaches_the_workspace_unapproved(call, workspace, tool, path):
    (workspace / "a").write_text("old")
    arguments = {"path": path, **CHANGES[tool]}

    asked = call.needs_approval(tool, **arguments)
    await asyncio.gather(call(tool, **arguments), return_exceptions=True)

    assert asked == ((workspace / "a").read_text() == "new")


@pytest.mark.parametrize(
    "path",
    [
        *("workspace/../outside/secret", "{outside}/secret", "workspace/{outside}/../secret"),
        *("workspace/file-link", "workspace/folder-link/secret", "workspace/dangling"),
        *("workspace/folder-link/new/secret", "workspace/.git/config", "workspace/loop"),
    ],
)
async def test_there_is_no_way_out_of_the_workspace(call, workspace, tmp_path, path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "secret").write_text("hidden")
    (workspace / "file-link").symlink_to(outside / "secret")
    (workspace / "folder-link").symlink_to(outside)
    (workspace / "dangling").symlink_to(outside / "new")
    (workspace / "loop").symlink_to("loop")
    arguments = {"path": path.format(outside=outside), "content": "x", "old": "hidden", "new": "x"}

    for tool in call.tools:
        with pytest.raises(ToolError):
            await call(tool, **arguments)

    assert {file.name: file.read_text() for file in outside.iterdir()} == {"secret": "hidden"}


async def test_a_link_within_the_workspace_is_followed(call, workspace):
    (workspace / "v2.md").write_text("old")
    (workspace / "latest.md").symlink_to("v2.md")

    await call("edit_file", path="workspace/latest.md", old="old", new="new")

    assert (workspace / "v2.md").read_text() == "new"


async def test_a_pipe_or_a_folder_is_not_read(call, workspace):
    os.mkfifo(workspace / "pipe")

    for path in ("workspace/pipe", "workspace"):
        with pytest.raises(ToolError, match="not a file"):
            await call("read_file", path=path)


@pytest.mark.parametrize("channel", ["CSALES", None])
async def test_the_workspace_can_be_limited_to_channels(database, workspace, channel):
    (workspace / "a.md").write_text("ours")
    tools = file_tools(workspace, workspace_channels=["CENG"])
    inside = await caller(database, tools, channel="CENG")
    outside = await caller(database, tools, channel=channel)

    assert (await inside("read_file", path="workspace/a.md")).text == "ours"
    assert (await outside("list_files")).text == "There are no files."
    for tool in outside.tools:
        with pytest.raises(ToolError, match="not available here"):
            await outside(tool, path="workspace/a.md", **CHANGES.get(tool, {}))
