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
