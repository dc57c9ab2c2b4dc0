from pathlib import Path

from migrations.revisions import run_sql

revision = "0004_agent"
down_revision = "0003_slack"


def upgrade() -> None:
    run_sql(Path(__file__).with_suffix(".sql"))
