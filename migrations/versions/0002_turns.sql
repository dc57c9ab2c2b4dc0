CREATE TABLE conversations (
    id text PRIMARY KEY,
    ownership bigint NOT NULL DEFAULT 0,
    lease_until timestamptz,
    -- Work is outstanding while wanted > served.
    wanted bigint NOT NULL DEFAULT 0,
    served bigint NOT NULL DEFAULT 0,
    active_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX conversations_outstanding ON conversations (id) WHERE wanted > served;

-- A row outlives its words and its conversation: the id keeps a late retry from being answered.
CREATE TABLE turns (
    id text PRIMARY KEY,
    conversation text REFERENCES conversations ON DELETE SET NULL,
    kind text NOT NULL,
    person text,
    channel text,
    -- Where to reply. It holds no words of anyone's.
    address json,
    -- What was said. It is cleared once the turn can't run again.
    content json,
    state text NOT NULL DEFAULT 'queued' CHECK (
        state IN ('queued', 'running', 'waiting', 'failed', 'done', 'stopped', 'declined', 'ignored')
    ),
    stop_requested boolean NOT NULL DEFAULT false,
    erased boolean NOT NULL DEFAULT false,
    runs integer NOT NULL DEFAULT 0,
    crashes integer NOT NULL DEFAULT 0,
    -- The run whose Retry button was pressed, so that a second press counts once.
    retried_run integer,
    input_tokens integer NOT NULL DEFAULT 0,
    output_tokens integer NOT NULL DEFAULT 0,
    asked_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX turns_by_conversation ON turns (conversation, asked_at);
CREATE INDEX turns_by_time ON turns (asked_at);
CREATE INDEX turns_unfinished ON turns (person) WHERE state IN ('queued', 'running', 'waiting');

-- The audit trail of approvals.
CREATE TABLE approvals (
    turn text NOT NULL REFERENCES turns ON DELETE CASCADE,
    id text NOT NULL,
    tool text NOT NULL,
    -- The arguments and label that the person was shown. Erasing the question clears them.
    request json,
    decision text CHECK (decision IN ('approved', 'denied', 'withdrawn', 'expired')),
    decided_by text,
    asked_at timestamptz NOT NULL DEFAULT now(),
    decided_at timestamptz,
    PRIMARY KEY (turn, id)
);
CREATE INDEX approvals_open ON approvals (turn) WHERE decision IS NULL;

CREATE TABLE feedback (
    turn text NOT NULL REFERENCES turns ON DELETE CASCADE,
    person text NOT NULL,
    helpful boolean NOT NULL,
    PRIMARY KEY (turn, person)
);

-- Every function below locks the conversation before its turns, so none can deadlock another.

-- The lock makes a takeover wait for the statement that called this.
CREATE FUNCTION assert_owner(_conversation text, _number bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM conversations WHERE id = _conversation AND ownership = _number FOR SHARE;
    IF NOT FOUND THEN
        RAISE 'conversation % has another owner', _conversation USING ERRCODE = 'BB001';
    END IF;
    RETURN true;
END
$$;

CREATE FUNCTION enqueue_conversation(_conversation text, _priority integer) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM procrastinate_defer_jobs_v1(ARRAY[ROW(
        'default', 'work_through', _priority, NULL, NULL,
        jsonb_build_object('conversation', _conversation), NULL
    )::procrastinate_job_to_defer_v1]);
END
$$;

CREATE FUNCTION wake_conversation(_conversation text, _priority integer DEFAULT 0) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO conversations AS known (id, wanted) VALUES (_conversation, 1)
    ON CONFLICT (id) DO UPDATE SET wanted = known.wanted + 1, active_at = now();
    PERFORM enqueue_conversation(_conversation, _priority);
    RETURN true;
END
$$;

-- False, with nothing stored, when the person has too many turns unfinished.
CREATE FUNCTION accept_turn(
    _id text, _conversation text, _kind text, _person text, _channel text,
    _address json, _content json, _asked_at timestamptz, _backlog_limit integer
) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    backlog integer;
BEGIN
    -- Twin deliveries take turns here, and one person's burst is counted exactly.
    PERFORM pg_advisory_xact_lock(hashtext('bobbin accept'), hashtext(coalesce(_person, _id)));
    IF EXISTS (SELECT FROM turns WHERE id = _id) THEN
        RETURN true;
    END IF;
    SELECT count(*) INTO backlog FROM turns
    WHERE person = _person AND state IN ('queued', 'running');
    IF backlog >= _backlog_limit THEN
        RETURN false;
    END IF;
    PERFORM wake_conversation(_conversation, -backlog);
    INSERT INTO turns (id, conversation, kind, person, channel, address, content, asked_at)
    VALUES (_id, _conversation, _kind, _person, _channel, _address, _content, _asked_at)
    ON CONFLICT (id) DO NOTHING;
    RETURN true;
END
$$;

CREATE FUNCTION next_turn(_conversation text) RETURNS SETOF turns
LANGUAGE plpgsql AS $$
DECLARE
    waiting turns;
BEGIN
    -- Another question, Retry or a stop withdraws an approval, even one asked for after it came.
    FOR waiting IN SELECT * FROM turns WHERE conversation = _conversation AND state = 'waiting' LOOP
        IF waiting.stop_requested OR EXISTS (
            SELECT FROM turns
            WHERE conversation = _conversation AND kind = waiting.kind
            AND (state = 'queued' OR state = 'failed' AND retried_run = runs AND NOT erased)
        ) THEN
            UPDATE approvals SET decision = 'withdrawn', decided_at = now()
            WHERE turn = waiting.id AND decision IS NULL;
            -- That has stopped it, and its last run needs the time to replay what it had shown.
            IF FOUND THEN
                UPDATE turns SET stop_requested = erased WHERE id = waiting.id;
            END IF;
        END IF;
    END LOOP;
    RETURN QUERY
    SELECT * FROM turns
    WHERE conversation = _conversation AND CASE state
        WHEN 'queued' THEN true
        WHEN 'running' THEN true
        WHEN 'failed' THEN retried_run = runs
        WHEN 'waiting' THEN NOT EXISTS (
            SELECT FROM approvals WHERE turn = turns.id AND decision IS NULL
        )
    END
    ORDER BY state IN ('running', 'waiting') DESC, asked_at
    LIMIT 1;
END
$$;
