"""`bobbin erase`: removes one person's data."""

from typing import Annotated

import typer

from bot.commands.support import open_store, run


def erase(
    person: Annotated[str, typer.Argument(help="Their Slack member id, such as U012AB3CD.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Don't ask for confirmation.")] = False,
) -> None:
    """Erase a person's data from Bobbin's database."""
    from bot.config import person_id

    try:
        person = person_id(person)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    if not yes:
        typer.echo(
            f"This erases all that Bobbin holds of {person}: their messages and the answers to\n"
            "them, their DMs, files, remembered facts and feedback. It can't be undone."
        )
        typer.confirm("Erase?", abort=True)
    run(_erase(person))


async def _erase(person: str) -> None:
    from bot.operating.erasure import erase_person

    async with open_store() as (_, database):
        typer.echo("Erasing. Where someone else is being answered, this waits its turn.")
        erased = await erase_person(database, person)
    if erased.questions or erased.conversations:
        found = f"questions: {erased.questions}, conversations: {erased.conversations}"
        typer.echo(f"Erased {person} ({found}). The messages in Slack itself remain.")
    else:
        typer.echo(f"Found no message from {person}. Any other trace of that id is erased.")
