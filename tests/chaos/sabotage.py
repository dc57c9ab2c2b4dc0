"""Removes one safeguard, to show that the chaos run would notice its loss.

Run as a program, this is Bobbin without the half of the ownership check that is not in Postgres.
"""

SABOTAGE = {
    # Every delivery gets a key of its own.
    "deduplication": """
        CREATE FUNCTION forget_the_key() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            NEW.id := NEW.id || ':' || gen_random_uuid();
            RETURN NEW;
        END $$;
        CREATE TRIGGER forget_the_key BEFORE INSERT ON turns
        FOR EACH ROW EXECUTE FUNCTION forget_the_key()""",
    "ownership": """
        CREATE OR REPLACE FUNCTION assert_owner(_conversation text, _number bigint)
        RETURNS boolean LANGUAGE sql AS 'SELECT true'""",
}

if __name__ == "__main__":
    from bot.cli import main
    from bot.turns.leases import Lease

    Lease.check = lambda self: None
    Lease.lose = lambda self: None
    main()
