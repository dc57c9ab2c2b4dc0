"""A strict Slack simulator, with people who talk, click and delete."""

from bot.playground.slack.calls import ApiCall
from bot.playground.slack.delivery import Delivery
from bot.playground.slack.faults import Fault
from bot.playground.slack.messages import Button, Message, Version
from bot.playground.slack.people import User
from bot.playground.slack.records import Channel, File
from bot.playground.slack.simulator import SlackSimulator

__all__ = [
    "ApiCall",
    "Button",
    "Channel",
    "Delivery",
    "Fault",
    "File",
    "Message",
    "SlackSimulator",
    "User",
    "Version",
]
