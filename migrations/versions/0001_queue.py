from migrations.revisions import upgrade_queue

revision = "0001_queue"
down_revision = None


def upgrade() -> None:
    upgrade_queue(through="03.04.00_50_post_add_retry_failed_job_procedure.sql")
