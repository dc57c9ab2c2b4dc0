import os
import subprocess
import sys

import pytest

from tests.programs import DOWNLOADS


@pytest.fixture
def docs(database_url, tmp_path):
    """Runs `bobbin docs` on a machine that can't reach the model hub, unless given a `home`."""

    def run(*arguments, home=None):
        settings = {"DATABASE_URL": database_url, "BOBBIN_HOME": str(home or tmp_path / "home")}
        done = subprocess.run(
            [sys.executable, "-c", "from bot.cli import main; main()", "docs", *arguments],
            env=os.environ | settings | ({} if home else {"HF_HUB_OFFLINE": "1"}),
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        return done.returncode, done.stdout + done.stderr

    return run


def test_add_list_search_and_remove(docs, folder):
    folder("hr", {"leave.md": "# Leave\n\n[bold]Paid\x1b[2J vacation", "scan.pdf": "x"})

    code, added = docs("add", "hr", "--collection", "hr", "--channel", "C1,C2", "--keywords-only")

    assert code == 0
    assert "scan.pdf: it is damaged" in added
    assert "1 added, 0 updated, 0 unchanged, 0 removed, 1 skipped." in added
    assert docs("list") == (0, "hr, readable only in C1, C2\n  leave.md (passages: 1)\n")
    assert docs("search", "paid") == (0, "1. leave.md › Leave\n   [bold]Paid\ufffd[2J vacation\n\n")
    assert docs("search", "paid", "--channel", "C3") == (0, "No document matches.\n")
    assert docs("remove", "--collection", "hr")[0] == 2
    assert docs("remove", "leave.md", "--collection", "hr") == (0, "Removed leave.md\n")


def test_a_mistyped_path_is_one_clear_line(docs):
    code, output = docs("add", "hadnbook")

    assert code == 1
    assert output.strip().endswith("hadnbook does not exist. Check the path; nothing was changed.")


def test_without_the_model_keywords_work_and_a_later_run_fills_in(docs, folder):
    folder("hr", {"leave.md": "Employees get 25 days of paid vacation a year."})

    code, added = docs("add", "hr")

    assert code == 0
    assert "Search by keyword works, but not yet by meaning" in added
    assert "leave.md" in docs("search", "vacation")[1]

    assert "not yet" not in docs("add", "hr", home=DOWNLOADS)[1]
    assert "leave.md" in docs("search", "holiday entitlement", home=DOWNLOADS)[1]
    assert "leave.md" in docs("search", "vacation")[1]
