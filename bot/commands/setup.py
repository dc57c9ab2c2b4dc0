"""`bobbin setup`: from no Slack app to a checked `.env`."""

from bot.commands.doctor import show
from bot.commands.support import PublicUrl, errors_shown


def setup(url: PublicUrl = None) -> None:
    """Create the Slack app, connect the gateway, and write .env."""
    from bot.logs import configure_logs
    from bot.operating.interview import Interview

    configure_logs(quiet=True)
    with errors_shown():
        Interview(show).conduct(url)
