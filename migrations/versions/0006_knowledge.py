from pathlib import Path

from migrations.revisions import run_sql

revision = "0006_knowledge"
down_revision = "0005_files"


def upgrade() -> None:
    run_sql(Path(__file__).with_suffix(".sql"))
