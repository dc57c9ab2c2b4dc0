from migrations.revisions import run_queue_migrations

revision = "0001_queue"
down_revision = None


def upgrade() -> None:
    run_queue_migrations(after="", through="03.04.00_50")
