-- Each message that a turn has posted. No ts means that a post was begun with an unknown outcome.
CREATE TABLE slack_posts (
    turn text NOT NULL REFERENCES turns ON DELETE CASCADE,
    part text NOT NULL,
    ts text,
    PRIMARY KEY (turn, part)
);
CREATE INDEX slack_posts_by_ts ON slack_posts (ts);

-- Who said something in a thread without asking Bobbin, and whether the agent has been told.
CREATE TABLE slack_overheard (
    conversation text NOT NULL REFERENCES conversations ON DELETE CASCADE,
    ts numeric NOT NULL,
    -- NULL for a bot.
    person text,
    read boolean NOT NULL DEFAULT false,
    PRIMARY KEY (conversation, ts)
);

-- How often each person has started their DM afresh.
CREATE TABLE slack_fresh_starts (
    person text PRIMARY KEY,
    number integer NOT NULL
);

-- Up to when every event is known to have been received.
CREATE TABLE slack_listening (
    team text PRIMARY KEY,
    first_start timestamptz NOT NULL DEFAULT now(),
    heard_until timestamptz NOT NULL DEFAULT now(),
    catching_up_until timestamptz
);

-- The rate budget. It is unlogged for speed: losing it in a crash costs at most a few 429s.
CREATE UNLOGGED TABLE slack_calls (
    bucket text NOT NULL,
    counts_until timestamptz NOT NULL,
    calls integer NOT NULL,
    PRIMARY KEY (bucket, counts_until)
);
CREATE UNLOGGED TABLE slack_reservations (
    holder text PRIMARY KEY,
    bucket text NOT NULL,
    calls integer NOT NULL,
    counts_until timestamptz NOT NULL
);
CREATE UNLOGGED TABLE slack_pauses (
    bucket text PRIMARY KEY,
    paused_until timestamptz NOT NULL
);

CREATE FUNCTION slack_budget_used(_bucket text, _now timestamptz) RETURNS integer
LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM slack_calls WHERE bucket = _bucket AND counts_until <= _now;
    RETURN (SELECT coalesce(sum(calls), 0) FROM slack_calls WHERE bucket = _bucket) + (
        SELECT coalesce(sum(calls), 0) FROM slack_reservations
        WHERE bucket = _bucket AND counts_until > _now
    );
END
$$;

-- Count one call in every bucket, or in none. `used` is that of the first bucket, the method's own.
CREATE FUNCTION spend_slack_budget(
    _buckets text[], _limits integer[], _windows float8[], _holder text, _now timestamptz,
    OUT granted boolean, OUT used integer
) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('bobbin budget'), hashtext(_buckets[1]));
    _now := coalesce(_now, clock_timestamp());
    used := slack_budget_used(_buckets[1], _now);
    granted := false;
    IF EXISTS (SELECT FROM slack_pauses WHERE bucket = _buckets[1] AND paused_until > _now) THEN
        RETURN;
    END IF;
    UPDATE slack_reservations SET calls = calls - 1
    WHERE holder = _holder AND bucket = _buckets[1] AND calls > 0 AND counts_until > _now;
    IF NOT FOUND THEN
        IF used >= _limits[1] THEN
            RETURN;
        END IF;
        FOR i IN 2..cardinality(_buckets) LOOP
            IF slack_budget_used(_buckets[i], _now) >= _limits[i] THEN
                RETURN;
            END IF;
        END LOOP;
    END IF;
    -- Calls within a quarter of a second share a row, which keeps the sums short.
    FOR i IN 1..cardinality(_buckets) LOOP
        INSERT INTO slack_calls AS known VALUES (
            _buckets[i], to_timestamp(ceil((extract(epoch FROM _now) + _windows[i]) * 4) / 4), 1
        ) ON CONFLICT (bucket, counts_until) DO UPDATE SET calls = known.calls + 1;
    END LOOP;
    granted := true;
END
$$;

-- Make the holder's reservation `_calls`, if the bucket then stays within `_limit`.
CREATE FUNCTION reserve_slack_budget(
    _bucket text, _limit integer, _holder text, _calls integer, _now timestamptz
) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    held integer;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('bobbin budget'), hashtext(_bucket));
    _now := coalesce(_now, clock_timestamp());
    DELETE FROM slack_reservations WHERE bucket = _bucket AND counts_until <= _now;
    SELECT coalesce(sum(calls), 0) INTO held FROM slack_reservations WHERE holder = _holder;
    IF _calls > held AND slack_budget_used(_bucket, _now) - held + _calls > _limit THEN
        RETURN false;
    END IF;
    INSERT INTO slack_reservations VALUES (_holder, _bucket, _calls, _now + interval '15 minutes')
    ON CONFLICT (holder) DO UPDATE SET calls = _calls, counts_until = excluded.counts_until;
    RETURN true;
END
$$;
