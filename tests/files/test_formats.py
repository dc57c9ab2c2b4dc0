import pytest

from agent.files.conversion import Converter, Unreadable, to_text
from tests.files import samples


async def page(data):
    async with Converter() as converter:
        return await converter.text("page.html", data)


@pytest.mark.parametrize(
    ("head", "text", "encoding"),
    [
        ("", "Café 4 €", "utf-8"),
        ("", "Café 4 €", "utf-8-sig"),
        ("", "Café 4 €", "utf-16"),
        ('<meta charset="no-such-thing">', "Café 4 €", "utf-8"),
        ('<meta charset="ISO-8859-1">', "Café 4 €", "cp1252"),
        ('<meta http-equiv="Content-Type" content="text/html; charset=koi8-r">', "Кафе", "koi8-r"),
    ],
)
async def test_a_web_page_is_read_as_utf_8_or_in_the_encoding_that_it_names(head, text, encoding):
    assert await page(f"<head>{head}</head><p>{text}</p>".encode(encoding)) == text


@pytest.mark.parametrize("head", ["", '<meta charset="utf-8">'])
async def test_a_web_page_in_a_code_page_that_it_does_not_name_is_refused(head):
    with pytest.raises(Unreadable, match="save it as UTF-8"):
        await page(f"<head>{head}</head><p>Кафе</p>".encode("cp1251"))


async def test_a_spreadsheets_errors_read_as_they_are_shown():
    book = samples.workbook(Costs=[["Total", "#REF!", "#DIV/0!", None, "#N/A"]])

    assert "| Total | #REF! | #DIV/0! |  | #N/A |" in await to_text("costs.xlsx", book)
