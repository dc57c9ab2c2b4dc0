from pathlib import Path

from migrations.revisions import run_sql

revision = "0003_slack"
down_revision = "0002_turns"


def upgrade() -> None:
    run_sql(Path(__file__).with_suffix(".sql"))
