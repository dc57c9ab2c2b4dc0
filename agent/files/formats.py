"""The child process that parses documents and images. `agent.files.conversion` starts it.

It runs by path and imports nothing of Bobbin's, and each parser loads on first use: it starts for
every attachment. A request is a line `kind size` and that many bytes; so is a reply.
"""

import io
import os
import re
import resource
import signal
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime, time
from typing import Any

MEMORY_LIMIT = 1024**3
UNPACKED_LIMIT = 300_000_000
TEXT_LIMIT = 25_000_000
IMAGE_PIXEL_LIMIT = 80_000_000
# The tightest limits among the large model providers; 3.75 MB is 5 MB in base64.
IMAGE_SIDE = 1568
IMAGE_BYTES = 3_750_000

ENCRYPTED = "it is protected by a password; save a copy without one"
TOO_COMPLEX = "reading it takes too much memory; split it into smaller files"
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"

Reply = tuple[str, bytes]


class Refused(Exception):
    """The message says why, in words for the person who sent the file."""


def pdf(data: bytes) -> Iterator[str]:
    import pypdfium2

    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise Refused(ENCRYPTED) from error
        raise
    with document:
        pages = [_pdf_page(page) for page in document]
    if not any(pages):
        raise Refused("it has no text, as happens with scans; run it through OCR first")
    for number, text in enumerate(pages, 1):
        yield f"## Page {number}\n\n{_literal(text) or '[No text: blank or scanned.]'}\n"


def _pdf_page(page: Any) -> str:
    text: str = page.get_textpage().get_text_range()
    page.close()
    # PDFium marks a hyphen at the end of a line with U+FFFE.
    return text.replace("\r\n", "\n").replace("\ufffe", "-").strip()


def word(data: bytes) -> Iterator[str]:
    import mammoth

    result = mammoth.convert_to_html(
        _office_file(data),
        style_map="p[style-name='Title'] => h1:fresh",
        convert_image=mammoth.images.img_element(lambda _: {}),
        external_file_access=False,
    )
    yield _markdown(result.value)


def html(data: bytes) -> Iterator[str]:
    import webencodings
    from bs4.dammit import EncodingDetector

    # Left to itself, the parser would guess at a code page that the page does not name.
    named = webencodings.lookup(EncodingDetector.find_declared_encoding(data, is_html=True) or "")
    try:
        markup, _ = webencodings.decode(data, named or "utf-8", errors="strict")
    except UnicodeDecodeError as error:
        raise Refused("it does not name the encoding that it is in; save it as UTF-8") from error
    yield _markdown(markup)


def _markdown(markup: str) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(markup, "lxml")
    for clutter in page(["head", "script", "style", "nav", "template", "svg", "img"]):
        clutter.decompose()
    return MarkdownConverter(
        heading_style="atx",
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
        sup_symbol="<sup>",  # or 10³ would read as 103
    ).convert_soup(page)


def spreadsheet(data: bytes) -> Iterator[str]:
    import python_calamine

    try:
        book = python_calamine.load_workbook(_office_file(data))
        for name in book.sheet_names:
            yield f"## Sheet {name}\n"
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            yield from _table(sheet.to_python(preserve_errors=True))
            yield ""
    except python_calamine.PasswordError as error:
        raise Refused(ENCRYPTED) from error
    except python_calamine.CalamineError as error:
        if "limit exceeded" in str(error):
            raise Refused(TOO_COMPLEX) from error
        raise


def presentation(data: bytes) -> Iterator[str]:
    from pptx import Presentation

    for number, slide in enumerate(Presentation(_office_file(data)).slides, 1):
        title = slide.shapes.title
        heading = " ".join(title.text.split()) if title else ""
        yield f"## Slide {number}{f': {heading}' if heading else ''}\n"
        yield from _shapes(shape for shape in slide.shapes if shape != title)
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame):
            yield f"Notes: {_literal(notes.text)}\n"


def _shapes(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in shapes:
        if shape.has_text_frame:
            yield _literal(shape.text_frame.text.replace("\v", "\n"))
        elif getattr(shape, "has_table", False):
            yield from _table([cell.text for cell in row.cells] for row in shape.table.rows)
        elif getattr(shape, "has_chart", False):
            for plot in shape.chart.plots:
                series = ([each.name, *each.values] for each in plot.series)
                yield from _table([["", *plot.categories], *series])
        else:
            yield from _shapes(getattr(shape, "shapes", ()))
        yield ""


def _table(rows: Iterable[Iterable[object]]) -> Iterator[str]:
    for row in rows:
        cells = [_cell(value) for value in row]
        if any(cells):
            yield f"| {' | '.join(cells)} |"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # the digits that Excel keeps
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return "" if value is None else " ".join(str(value).split()).replace("|", r"\|")


def _literal(text: str) -> str:
    """Keep a line of plain text from reading as a heading or the start of a code block."""
    return re.sub(r"(?m)^(?= {0,3}(#+\s|```|~~~|[-=]+\s*$))", r"\\", text)


def _office_file(data: bytes) -> io.BytesIO:
    if data.startswith(_COMPOUND_FILE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise Refused(ENCRYPTED)
    else:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > UNPACKED_LIMIT:
                raise Refused(f"it unpacks to more than {UNPACKED_LIMIT // 10**6} MB")
    return io.BytesIO(data)


def image(data: bytes) -> Reply:
    from PIL import Image, ImageOps

    Image.MAX_IMAGE_PIXELS = None
    # Naming the formats keeps Pillow from starting Ghostscript for a file in disguise.
    opened = Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF"])
    if opened.width * opened.height > IMAGE_PIXEL_LIMIT:
        raise Refused(f"it has more than {IMAGE_PIXEL_LIMIT // 10**6} megapixels; scale it down")
    opened.draft("RGB", (IMAGE_SIDE, IMAGE_SIDE))
    picture = ImageOps.exif_transpose(opened)
    if picture.mode.startswith("I;16"):
        picture = picture.point(lambda level: level / 256)
    picture = picture.convert("RGBA")
    picture.thumbnail((IMAGE_SIDE, IMAGE_SIDE))
    flat = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
    if opened.format not in ("JPEG", "MPO") and len(png := _saved(flat, "PNG")) <= IMAGE_BYTES:
        return "image/png", png
    return "image/jpeg", _saved(flat, "JPEG")


def _saved(picture: Any, encoding: str) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, encoding, quality=85)
    return buffer.getvalue()


def _joined(lines: Iterable[str]) -> Reply:
    text = io.BytesIO()
    for line in lines:
        text.write(f"{line}\n".encode(errors="replace"))
        if text.tell() > TEXT_LIMIT:
            raise Refused(f"it holds more than {TEXT_LIMIT // 10**6} MB of text; split it up")
    return "text", text.getvalue().strip()


_READERS: dict[str, Callable[[bytes], Iterator[str]]] = {
    reader.__name__: reader for reader in (pdf, word, html, spreadsheet, presentation)
}


def _answer(kind: str, data: bytes) -> Reply:
    try:
        return image(data) if kind == "image" else _joined(_READERS[kind](data))
    except Refused as refusal:
        return "refused", str(refusal).encode()
    except MemoryError:
        return "refused", TOO_COMPLEX.encode()
    except Exception:  # every parser has its own errors for a damaged file
        return "refused", b"it is damaged, or not the kind of file that its name says"


def main(seconds: int) -> None:
    os.nice(10)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT, MEMORY_LIMIT))
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    while header := requests.readline():
        kind, size = header.decode().split()
        signal.alarm(seconds)  # ends this process even if its parent was killed
        outcome, body = _answer(kind, requests.read(int(size)))
        replies.write(f"{outcome} {len(body)}\n".encode() + body)
        replies.flush()
        signal.alarm(0)


if __name__ == "__main__":
    main(int(sys.argv[1]))
