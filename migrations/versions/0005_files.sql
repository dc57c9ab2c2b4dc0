-- One row for each version of a file, so that erasing a message takes back what came of it.
CREATE TABLE conversation_files (
    version bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    conversation text NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
    name text NOT NULL,
    -- The id of the message that this version came from.
    source text NOT NULL,
    -- Identifies an attachment as it arrived; null for what a tool wrote.
    fingerprint text,
    data bytea NOT NULL,
    image_type text,
    -- What the model reads; null until the file has been converted.
    text text,
    characters integer GENERATED ALWAYS AS (length(text)) STORED,
    UNIQUE (conversation, source, fingerprint)
);
CREATE INDEX conversation_files_by_name ON conversation_files (conversation, name, version);

-- Uncompressed, so that a page is read without unpacking the whole.
ALTER TABLE conversation_files ALTER text SET STORAGE EXTERNAL;
