from pathlib import Path

from migrations.revisions import run_sql

revision = "0002_turns"
down_revision = "0001_queue"


def upgrade() -> None:
    run_sql(Path(__file__).with_suffix(".sql"))
