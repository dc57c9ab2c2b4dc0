"""Opens the database that the settings name, with its schema up to date."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import psycopg

from agent.database import Database, open_database
from bot.embedded_postgres import embedded_postgres
from bot.errors import BobbinError
from bot.programs import ProgramError
from bot.settings import Settings
from migrations import migrate


@asynccontextmanager
async def open_storage(settings: Settings, name: str = "bobbin") -> AsyncIterator[Database]:
    """`name` chooses among the embedded server's databases."""
    async with AsyncExitStack() as stack:
        try:
            if settings.database_url:
                url = settings.database_url.get_secret_value()
            else:
                url = await stack.enter_async_context(embedded_postgres(settings.bobbin_home, name))
            await migrate(url)
        except ProgramError as error:
            raise BobbinError(str(error)) from None
        except psycopg.Error as error:
            raise BobbinError(_explain(error)) from None
        yield await stack.enter_async_context(open_database(url))


def _explain(error: psycopg.Error) -> str:
    # libpq quotes the part of a malformed URL that it can't read, which may be the password.
    if isinstance(error, psycopg.ProgrammingError) and not error.sqlstate:
        return "DATABASE_URL is malformed. Percent-encode any special character in its password."
    cause = str(error).partition("\n")[0]
    return f"Can't use Postgres: {cause}\nCheck DATABASE_URL, and that the server is running."
