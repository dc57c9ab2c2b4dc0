from pathlib import Path

from migrations.revisions import run_sql

revision = "0005_files"
down_revision = "0004_agent"


def upgrade() -> None:
    run_sql(Path(__file__).with_suffix(".sql"))
