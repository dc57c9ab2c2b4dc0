"""Opens the database that the settings name, with its schema up to date."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import psycopg

from agent.database import Database, open_database
from bot.embedded_postgres import embedded_postgres
from bot.errors import BobbinError
from bot.settings import Settings
from migrations import migrate

_FIXES = {
    "password": "Check the user and password in DATABASE_URL.",
    'role "': "Create that role, or correct the user in DATABASE_URL.",
    "does not exist": "Create the database with `createdb`, or correct its name in DATABASE_URL.",
    "pg_hba.conf": "Allow this machine in pg_hba.conf, or add ?sslmode=require to DATABASE_URL.",
    "permission denied": "Make the role the database's owner: ALTER DATABASE … OWNER TO …",
    "": "Check that the server is running, and the host and port in DATABASE_URL.",
}


@asynccontextmanager
async def open_storage(settings: Settings, name: str = "bobbin") -> AsyncIterator[Database]:
    """`name` chooses among the embedded server's databases."""
    async with AsyncExitStack() as stack:
        if settings.database_url:
            url = settings.database_url.get_secret_value()
        else:
            url = await stack.enter_async_context(embedded_postgres(settings.bobbin_home, name))
        try:
            await migrate(url)
        except psycopg.Error as error:
            cause, fix = cause_and_fix(error)
            raise BobbinError(f"Can't use Postgres: {cause}\n{fix}") from None
        yield await stack.enter_async_context(open_database(url))


def cause_and_fix(error: psycopg.Error) -> tuple[str, str]:
    # libpq quotes the part of a malformed URL that it can't read, which may be the password.
    if isinstance(error, psycopg.ProgrammingError) and not error.sqlstate:
        fix = "Percent-encode any special character in its password, and check its options."
        return "DATABASE_URL is malformed.", fix
    cause = str(error).partition("\n")[0]
    return cause, next(fix for words, fix in _FIXES.items() if words in cause)
