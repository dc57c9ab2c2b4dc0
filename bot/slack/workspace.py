"""The parts that every piece of the Slack front end works with, built once."""

from agent.database import Database
from bot.config import Config
from bot.slack.access import Gate
from bot.slack.api import SlackApi
from bot.slack.directory import Directory
from bot.slack.ids import Ids
from bot.slack.threads import Threads
from bot.turns.approvals import Approvals
from bot.turns.inbox import Inbox


class Workspace:
    def __init__(self, slack: SlackApi, database: Database, config: Config) -> None:
        self.slack = slack
        self.database = database
        self.config = config
        self.ids = Ids(slack.me.team)
        self.inbox = Inbox(database)
        self.approvals = Approvals(database)
        self.directory = Directory(slack)
        self.gate = Gate(config, self.directory, database)
        self.threads = Threads(database, slack, self.ids)
