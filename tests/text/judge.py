"""What a Markdown parser, set up apart from the code under test, sees in a text."""

from hypothesis import HealthCheck, settings
from markdown_it import MarkdownIt
from markdown_it.token import Token

quick = settings(
    max_examples=100,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

_parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_parser.validateLink = lambda url: True


def tokens(markdown: str, *types: str) -> list[Token]:
    found = [each for top in _parser.parse(markdown) for each in [top, *(top.children or [])]]
    return [each for each in found if not types or each.type in types]


def code_blocks(markdown: str) -> list[tuple[str, str]]:
    return [(each.info, each.content) for each in tokens(markdown, "fence")]


def shown(markdown: str) -> str:
    parts = tokens(markdown, "text", "softbreak", "hardbreak")
    return "".join(each.content if each.type == "text" else "\n" for each in parts)


def block_count(markdown: str) -> int:
    return sum(each.level == 0 and each.nesting >= 0 for each in _parser.parse(markdown))
