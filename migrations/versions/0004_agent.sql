-- The calls of a conversation's latest turn. A row with no result is a write that was begun
-- `attempts` times and never reported back.
CREATE TABLE ledger (
    conversation text NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
    call text NOT NULL,
    message text NOT NULL,
    attempts integer NOT NULL,
    result text,
    PRIMARY KEY (conversation, call)
);

-- What a summary was made from, so that it can be made again without an erased message.
CREATE TABLE folded_exchanges (
    conversation text NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
    number integer NOT NULL,
    message text NOT NULL,
    author text NOT NULL,
    exchange text NOT NULL,
    PRIMARY KEY (conversation, number)
);
