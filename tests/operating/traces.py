"""Looks for words in every table, whatever tables there are."""


async def tables_holding(team, words):
    tables = await team.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    searches = (
        f"SELECT '{name}' FROM {name} AS r WHERE r::text LIKE %(text)s OR r::text LIKE %(bytes)s"
        for (name,) in tables
    )
    patterns = {"text": f"%{words}%", "bytes": f"%{words.encode().hex()}%"}
    return {name for (name,) in await team.query(" UNION ".join(searches), patterns)}
