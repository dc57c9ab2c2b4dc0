import asyncio
import io
from datetime import datetime

import openpyxl
import psutil
import pytest
from PIL import Image

from agent.database import OwnershipLost
from agent.files.attachments import SIZE_LIMIT, keep_attachments
from agent.files.conversion import Converter, Unreadable, to_text
from agent.tool import RESULT_CAP
from agent.turn import Attachment, Message
from tests.files import samples
from tests.waiting import eventually


async def attach(files, *attachments, message="first"):
    given = [each if isinstance(each, Attachment) else Attachment(*each) for each in attachments]
    return await keep_attachments(files, Message(message, "Have a look", attachments=given))


def converters():
    return [each for each in psutil.Process().children() if "formats.py" in str(each.cmdline())]


READABLE = {
    "deploy.py": (lambda: b"def ship():\n    return 1", "def ship():\n    return 1"),
    "page.html": (lambda: b"<html><b>source</b></html>", "<html><b>source</b></html>"),
    "Report.PDF": (
        lambda: samples.pdf(["Revenue rose.", "# of seats: 4"], [], ["Costs fell."]),
        "## Page 1\n\nRevenue rose.\n\\# of seats: 4\n\n"
        "## Page 2\n\n[No text: blank or scanned.]\n\n## Page 3\n\nCosts fell.",
    ),
    "policy.docx": (
        lambda: samples.word("Leave", "Ask for max_days.", [["Role", "Days"], ["Staff", "25"]]),
        "# Leave\n\nAsk for max_days.\n\n| Role | Days |\n| --- | --- |\n| Staff | 25 |",
    ),
    "budget.xlsx": (
        lambda: samples.workbook(
            Q1=[["Item", "Cost"], [], ["a|b", 0.1 + 0.2], [datetime(2026, 3, 1), 1200]], Q2=[[0]]
        ),
        "## Sheet Q1\n\n| Item | Cost |\n| a\\|b | 0.3 |\n| 2026-03-01 | 1200 |\n\n"
        "## Sheet Q2\n\n| 0 |",
    ),
    "plan.pptx": (
        lambda: samples.slides("Launch", "Ship in May", "Keep it short"),
        "## Slide 1: Launch\n\nShip in May\n\nNotes: Keep it short",
    ),
}


@pytest.mark.parametrize("name", READABLE)
async def test_a_document_becomes_readable(files, call, name):
    make, text = READABLE[name]
    data = make()

    [kept] = await attach(files, (name, data))

    assert kept.note == f'[Attached file "{name}"]\n{text}\n[End of "{name}"]'
    assert (await call("read_file", path=name)).text == text
    assert await files.read(name) == data


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
async def test_a_table_reads_the_same_however_it_was_saved(files, call, encoding, line_end):
    table = "name;price\nCafé Müller;4 €\n"

    await attach(files, ("prices.csv", table.replace("\n", line_end).encode(encoding)))

    assert (await call("read_file", path="prices.csv")).text == table


@pytest.mark.parametrize(
    "text",
    [
        *("\x1b[31mFAIL\x1b[0m ✗ é\n" * 50, "ÀÉÎ→∑§¶ 🎉🎉 ÿÿÿ", "日本語", "x", "{}[]<>;;;" * 99),
        *("é", "    '🇲🇶': 4,", "# coding: cp1252\nname = 'Café'"),
        *("        #   None    8≤M≤15  M", "£5,£6\n£7,£8\n"),
    ],
    ids=range(10),
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
async def test_odd_looking_unicode_is_taken_as_it_is(text, encoding):
    assert await to_text("build.log", text.encode(encoding)) == text


async def test_a_stray_nul_does_not_make_a_log_unreadable(files, call):
    await attach(files, ("crash.log", b"The server started\0 and then stopped."))

    text = (await call("read_file", path="crash.log")).text
    assert text == "The server started\ufffd and then stopped."


UNREADABLE = {
    "locked.pdf": (lambda: samples.pdf(["Secret"], locked=True), "protected by a password"),
    "locked.docx": (
        lambda: b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"),
        "protected by a password",
    ),
    "scan.pdf": (lambda: samples.pdf([], []), "OCR"),
    "cut.xlsx": (lambda: samples.workbook(A=[[1]])[:500], "damaged"),
    "cut.png": (lambda: samples.image((900, 900), "PNG")[:200], "damaged"),
    "nothing.pdf": (lambda: b"", "empty"),
    "bomb.docx": (lambda: samples.zip_bomb(301), "unpacks to more than 300 MB"),
    "bomb.png": (lambda: samples.image((10_000, 9_000), "PNG", "1", 0), "80 megapixels"),
    "huge.txt": (lambda: b"a" * (SIZE_LIMIT + 1), "limit of 25 MB"),
    "login.pdf": (lambda: b"\n<!DOCTYPE html><title>Sign in</title>", "sign-in page"),
    "old.doc": (lambda: b"\xd0\xcf\x11\xe0", "save it as .docx"),
    "program": (lambda: bytes(range(256)) * 9, "neither a document"),
    "excel.csv": (lambda: "Café Müller;4 €".encode("cp1252"), "CSV UTF-8"),
    "russian.txt": (lambda: "Отпуск длится 28 дней в году.".encode("cp1251"), "UTF-8"),
}


@pytest.mark.parametrize("name", UNREADABLE)
async def test_an_unreadable_file_is_named_with_the_reason_and_the_rest_is_read(files, name):
    make, reason = UNREADABLE[name]

    bad, good = await attach(files, (name, make()), ("fine.txt", b"Still here"))

    assert name in bad.note and reason in bad.note
    assert bad.image_type is None
    assert "Still here" in good.note
    assert list(await files.sizes()) == ["fine.txt"]


async def test_a_failed_download_is_passed_on(files):
    [kept] = await attach(files, Attachment("a.pdf", problem="Slack refused the download."))

    assert '"a.pdf" could not be read: Slack refused the download.' in kept.note


async def test_long_files_share_the_prompt_and_say_how_to_read_on(files):
    kept = await attach(files, ("a.log", b"a" * 50_000), ("b.log", b"b" * 50_000))

    assert sum(len(each.note) for each in kept) < RESULT_CAP + 400
    assert 'read_file(path="b.log", offset=6000)' in kept[1].note


async def test_a_photo_is_turned_upright_and_scaled_down(files):
    exif = Image.Exif()
    exif[0x0112] = 6

    [kept] = await attach(files, ("photo.jpg", samples.image((4000, 2000), "JPEG", exif=exif)))

    shown = Image.open(io.BytesIO(await files.read(kept.name)))
    assert (kept.image_type, shown.format, shown.size) == ("image/jpeg", "JPEG", (784, 1568))
    assert not shown.getexif()


async def test_an_image_gets_its_true_type_and_a_white_background(files):
    clear = samples.image((8, 8), "WEBP", "RGBA", (0, 0, 0, 0))

    [kept] = await attach(files, ("logo.jpg", clear))

    assert kept.image_type == "image/png"
    assert Image.open(io.BytesIO(await files.read(kept.name))).getpixel((0, 0)) == (255, 255, 255)


async def test_attachments_with_one_name_all_survive_a_repeat(files):
    pair = ("notes.txt", b"one"), ("notes.txt", b"two")
    first = await attach(files, *pair)
    await attach(files, ("notes.txt", b"three"), message="second")

    assert await attach(files, *pair) == first
    assert {name: await files.read(name) for name in await files.sizes()} == {
        "notes.txt": b"one",
        "notes (2).txt": b"two",
        "notes (3).txt": b"three",
    }


@pytest.mark.parametrize("name", ["workspace/a.txt", "workspace", "..", "", " a\n\0.txt "])
async def test_any_name_gives_a_file_that_the_tools_can_read(files, call, name):
    [kept] = await attach(files, (name, b"content"))

    assert (await call("read_file", path=kept.name)).text == "content"


async def test_erasing_a_message_leaves_no_copy_of_its_file(files, call, database):
    await attach(files, ("pay.csv", b"ada,100"))
    await attach(files, ("other.txt", b"stays"), message="second")
    await call.answering("third")("edit_file", path="pay.csv", old="100", new="200")

    await files.erase(["first"])

    assert await database.rows("SELECT name FROM conversation_files") == [{"name": "other.txt"}]


async def test_erasing_the_request_for_an_edit_keeps_the_original(files, call):
    await attach(files, ("pay.csv", b"ada,100"))
    await call.answering("second")("edit_file", path="pay.csv", old="100", new="200")

    await files.erase(["second"])

    assert await files.read("pay.csv") == b"ada,100"


async def test_a_former_owner_changes_nothing(files, database):
    await files.write("a.txt", b"mine", "first")
    await database.execute("UPDATE conversations SET ownership = 2")

    for change in (
        files.write("a.txt", b"late", "first"),
        files.erase(["first"]),
        attach(files, ("b.txt", b"late")),
    ):
        with pytest.raises(OwnershipLost):
            await change
    assert await files.sizes() == {"a.txt": 4}
    assert await files.read("a.txt") == b"mine"


async def test_files_go_with_their_conversation(files, database):
    await files.write("a.txt", b"mine", "first")

    await database.execute("DELETE FROM conversations")

    assert await files.read("a.txt") is None


async def test_a_conversion_that_hangs_is_killed():
    async with Converter(time_limit=0.01) as converter:
        with pytest.raises(Unreadable, match=r"more than 0\.01 seconds"):
            await converter.text("slow.html", b"<p>word</p>" * 500_000)
        assert not converters()


async def test_stopping_a_turn_ends_its_conversion(files):
    slow = samples.pdf(*[["word " * 20] * 50] * 2000)
    keeping = asyncio.create_task(attach(files, ("slow.pdf", slow)))
    await eventually(converters)

    keeping.cancel()

    await asyncio.wait([keeping])
    assert keeping.cancelled()
    assert not converters()


async def test_a_sheet_that_would_fill_the_memory_costs_only_itself():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["ZZ1000000"] = "corner"

    async with Converter() as converter:
        with pytest.raises(Unreadable, match="too much memory"):
            await converter.text("sparse.xlsx", samples.saved(book))
        assert await converter.text("next.html", b"<p>Next</p>") == "Next"


async def test_a_superscript_does_not_join_its_number():
    async with Converter() as converter:
        assert await converter.text("a.html", b"<p>10<sup>3</sup></p>") == "10<sup>3</sup>"


async def test_the_converter_gets_no_secrets(monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-secret")

    async with Converter() as converter:
        await converter.text("a.html", b"<p>Hello</p>")

        [child] = converters()
        assert "xoxb-secret" not in str(child.environ())
