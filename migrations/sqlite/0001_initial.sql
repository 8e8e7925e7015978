-- Times are milliseconds since 1970. An owner is `namespace/user`, or `server`.
-- Columns named `sealed_*` are encrypted with the server's secret key.

CREATE TABLE api_keys (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    owner TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    revoked_at BIGINT
);

CREATE TABLE conversations (
    owner TEXT NOT NULL,
    id TEXT NOT NULL,
    title TEXT,
    -- The agent that answers when a run names none.
    agent TEXT,
    -- Set for a planner's task, which is listed nowhere and goes with the conversation it serves.
    parent TEXT,
    -- Messages before this position are no longer sent to the model.
    window_start BIGINT NOT NULL DEFAULT 0,
    summary TEXT,
    summarized_before BIGINT NOT NULL DEFAULT 0,
    ended_at BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (owner, id)
);
CREATE INDEX conversations_by_activity ON conversations (owner, updated_at, id);
CREATE INDEX conversations_by_parent ON conversations (owner, parent) WHERE parent IS NOT NULL;

CREATE TABLE messages (
    owner TEXT NOT NULL,
    conversation_id TEXT NOT NULL,
    position BIGINT NOT NULL,
    id TEXT NOT NULL,
    run_id TEXT,
    -- 0 for tool results, and for assistant turns with no text.
    spoken BIGINT NOT NULL,
    -- Who spoke, in an imported conversation.
    speaker TEXT,
    body TEXT NOT NULL,
    -- Each is 1 until the transaction that stores the work's result, so the work is done once.
    to_extract BIGINT NOT NULL,
    to_index BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (owner, conversation_id, position),
    FOREIGN KEY (owner, conversation_id) REFERENCES conversations (owner, id) ON DELETE CASCADE
);
CREATE INDEX messages_to_extract ON messages (owner, created_at, position) WHERE to_extract = 1;
CREATE INDEX messages_to_index ON messages (owner, conversation_id, position) WHERE to_index = 1;

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    conversation_id TEXT NOT NULL,
    parent_id TEXT,
    status TEXT NOT NULL,
    -- What is needed to carry on: the model, the options and the plugins' digests.
    plan TEXT NOT NULL,
    -- Usage so far, then the answer or the error.
    outcome TEXT NOT NULL,
    idempotency_key TEXT,
    request_digest TEXT,
    node TEXT NOT NULL,
    lease_until BIGINT NOT NULL,
    -- Raised whenever the run changes hands. A commit with an older number is refused.
    fence BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    finished_at BIGINT,
    FOREIGN KEY (owner, conversation_id) REFERENCES conversations (owner, id) ON DELETE CASCADE
);
CREATE UNIQUE INDEX runs_one_writer ON runs (owner, conversation_id)
    WHERE status IN ('running', 'waiting');
CREATE INDEX runs_by_node ON runs (node) WHERE status = 'running';
CREATE INDEX runs_by_lease ON runs (lease_until) WHERE status = 'running';
CREATE UNIQUE INDEX runs_by_idempotency_key ON runs (owner, idempotency_key)
    WHERE idempotency_key IS NOT NULL;
CREATE INDEX runs_by_owner ON runs (owner, id);
CREATE INDEX runs_by_conversation ON runs (owner, conversation_id, id);

CREATE TABLE run_steps (
    run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    last_event_id BIGINT NOT NULL,
    entries TEXT NOT NULL,
    PRIMARY KEY (run_id, last_event_id)
);

-- What other nodes ask of a run's holder.
CREATE TABLE run_signals (
    run_id TEXT PRIMARY KEY,
    cancels BIGINT NOT NULL,
    followed_until BIGINT NOT NULL
);

-- The nodes that runs can be handed to.
CREATE TABLE nodes (
    id TEXT PRIMARY KEY,
    until BIGINT NOT NULL
);

-- What each build says about itself. Its bytes are in the blob store.
CREATE TABLE builds (
    digest TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    description TEXT NOT NULL,
    size BIGINT NOT NULL,
    unused_since BIGINT
);
CREATE INDEX builds_by_owner ON builds (owner);

-- A row outlives its build until the blob is deleted, so that a crash between the two leaks nothing.
CREATE TABLE build_blobs (
    build TEXT NOT NULL,
    blob TEXT NOT NULL,
    PRIMARY KEY (build, blob)
);

CREATE TABLE packs (
    publisher TEXT NOT NULL,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    public BIGINT NOT NULL,
    description TEXT NOT NULL,
    -- With a comma before and after each.
    tags TEXT NOT NULL,
    -- The name, description and tags in lower case, for searching.
    words TEXT NOT NULL,
    latest TEXT,
    taken_down TEXT,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (publisher, name)
);

CREATE TABLE pack_versions (
    publisher TEXT NOT NULL,
    name TEXT NOT NULL,
    number BIGINT NOT NULL,
    digest TEXT NOT NULL,
    label TEXT NOT NULL,
    -- `public` once it has been the latest of a public pack, else `private`; or `deleted`, which is
    -- kept so that its number is never reused and its bytes can still be taken down.
    state TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (publisher, name, digest),
    FOREIGN KEY (publisher, name) REFERENCES packs (publisher, name)
);
CREATE INDEX pack_versions_by_digest ON pack_versions (digest);

CREATE TABLE installs (
    owner TEXT NOT NULL,
    name TEXT NOT NULL,
    publisher TEXT NOT NULL,
    digest TEXT REFERENCES builds (digest),
    state TEXT NOT NULL,
    sealed_grants BLOB,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (owner, name)
);

CREATE INDEX installs_by_pack ON installs (publisher, name);

CREATE TABLE plugin_values (
    installer TEXT NOT NULL,
    plugin TEXT NOT NULL,
    publisher TEXT NOT NULL,
    -- The calling user, or `server` for values that all users share.
    owner TEXT NOT NULL,
    key BLOB NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (installer, plugin, publisher, owner, key),
    FOREIGN KEY (installer, plugin) REFERENCES installs (owner, name) ON DELETE CASCADE
);

-- Small configuration documents, such as the last good pooka.toml and models made through the API.
CREATE TABLE documents (
    owner TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    sealed_body BLOB NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (owner, kind, name)
);

CREATE TABLE token_usage (
    owner TEXT NOT NULL,
    hour BIGINT NOT NULL,
    model TEXT NOT NULL,
    requests BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cached_input_tokens BIGINT NOT NULL,
    reasoning_tokens BIGINT NOT NULL,
    PRIMARY KEY (owner, hour, model)
);

CREATE TABLE audit_log (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,
    detail TEXT NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    kind TEXT NOT NULL,
    payload TEXT NOT NULL,
    status TEXT NOT NULL,
    attempts BIGINT NOT NULL,
    percent BIGINT NOT NULL,
    error TEXT,
    due_at BIGINT NOT NULL,
    -- Set when it is asked for again while it runs.
    again_at BIGINT,
    fence BIGINT NOT NULL
);
CREATE INDEX jobs_by_due_time ON jobs (due_at, kind) WHERE status <> 'failed';

-- What users have put in the blob store. A row comes before its bytes, so a crash leaks nothing.
CREATE TABLE blobs (
    key TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    size BIGINT NOT NULL,
    -- Until then it is kept although nothing refers to it.
    writing_until BIGINT NOT NULL
);
CREATE INDEX blobs_by_owner ON blobs (owner, size);

CREATE TABLE files (
    owner TEXT NOT NULL,
    id TEXT NOT NULL,
    name TEXT NOT NULL,
    blob_key TEXT NOT NULL REFERENCES blobs (key),
    size BIGINT NOT NULL,
    sha256 TEXT NOT NULL,
    md5 TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (owner, id)
);
CREATE INDEX files_by_blob ON files (blob_key);
CREATE INDEX files_by_size ON files (owner, size);

CREATE TABLE uploads (
    owner TEXT NOT NULL,
    id TEXT NOT NULL,
    name TEXT NOT NULL,
    size BIGINT NOT NULL,
    parts BIGINT NOT NULL,
    checksum TEXT NOT NULL,
    -- Set once it is whole.
    file_id TEXT,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (owner, id),
    FOREIGN KEY (owner, file_id) REFERENCES files (owner, id) ON DELETE CASCADE
);

CREATE TABLE upload_parts (
    owner TEXT NOT NULL,
    upload_id TEXT NOT NULL,
    number BIGINT NOT NULL,
    blob_key TEXT NOT NULL REFERENCES blobs (key),
    size BIGINT NOT NULL,
    PRIMARY KEY (owner, upload_id, number),
    FOREIGN KEY (owner, upload_id) REFERENCES uploads (owner, id) ON DELETE CASCADE
);
CREATE INDEX upload_parts_by_blob ON upload_parts (blob_key);

-- What is searched as one: a knowledge base, or with an empty name, a user's past messages.
CREATE TABLE collections (
    id BIGINT PRIMARY KEY,
    owner TEXT NOT NULL,
    name TEXT NOT NULL,
    settings TEXT NOT NULL,
    -- What made its vectors, and how long they are once there is one.
    embedder TEXT NOT NULL,
    dimensions BIGINT NOT NULL,
    embedding_error TEXT,
    next_number BIGINT NOT NULL,
    -- Raised by each change to what a search finds. The other two note its value at the latest
    -- removal and at the latest change of embedder.
    version BIGINT NOT NULL,
    removed_at_version BIGINT NOT NULL,
    reset_at_version BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (owner, name)
);

-- One upload of a document. It replaces those of the same name once it is indexed.
CREATE TABLE revisions (
    id TEXT PRIMARY KEY,
    collection BIGINT NOT NULL REFERENCES collections (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    origin TEXT NOT NULL,
    state TEXT NOT NULL,
    blob_key TEXT NOT NULL REFERENCES blobs (key),
    size BIGINT NOT NULL,
    sha256 TEXT NOT NULL,
    -- Its password and encoding.
    sealed_options BLOB NOT NULL,
    -- What parsing found, or why it failed.
    report TEXT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX revisions_by_name ON revisions (collection, name, id);
CREATE INDEX revisions_by_blob ON revisions (blob_key);

CREATE TABLE revision_images (
    revision TEXT NOT NULL REFERENCES revisions (id) ON DELETE CASCADE,
    number BIGINT NOT NULL,
    media_type TEXT NOT NULL,
    blob_key TEXT NOT NULL REFERENCES blobs (key),
    PRIMARY KEY (revision, number)
);
CREATE INDEX revision_images_by_blob ON revision_images (blob_key);

-- Consecutively numbered passages that appear and go together. They are written while it is
-- `staged` and deleted once it is `dead`, a few at a time, so no transaction is long.
CREATE TABLE segments (
    collection BIGINT NOT NULL REFERENCES collections (id) ON DELETE CASCADE,
    first BIGINT NOT NULL,
    length BIGINT NOT NULL,
    -- The id of a revision or of a conversation.
    source TEXT NOT NULL,
    state TEXT NOT NULL,
    -- How many of its passages, from the first on, have their vectors.
    embedded BIGINT NOT NULL,
    version BIGINT NOT NULL,
    PRIMARY KEY (collection, first)
);
CREATE INDEX segments_by_source ON segments (collection, source);
CREATE INDEX segments_by_version ON segments (collection, version);
CREATE INDEX segments_to_embed ON segments (collection, first) WHERE embedded < length;
CREATE INDEX segments_to_purge ON segments (collection) WHERE state = 'dead';

CREATE TABLE passages (
    collection BIGINT NOT NULL,
    number BIGINT NOT NULL,
    segment BIGINT NOT NULL,
    -- Of the text that is embedded, or 0 if it is not searched.
    digest BIGINT NOT NULL,
    terms BLOB NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (collection, number),
    FOREIGN KEY (collection, segment) REFERENCES segments (collection, first) ON DELETE CASCADE
);
CREATE INDEX passages_by_segment ON passages (collection, segment, number);
CREATE INDEX passages_by_digest ON passages (collection, digest);

-- By digest, so text that a new revision keeps is not embedded again.
CREATE TABLE vectors (
    collection BIGINT NOT NULL REFERENCES collections (id) ON DELETE CASCADE,
    digest BIGINT NOT NULL,
    embedding BLOB NOT NULL,
    PRIMARY KEY (collection, digest)
);

CREATE TABLE facts (
    owner TEXT NOT NULL,
    id TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (owner, id)
);

-- Raised with each change to a user's facts, so that two changes cannot cross.
CREATE TABLE fact_versions (
    owner TEXT PRIMARY KEY,
    version BIGINT NOT NULL
);

CREATE TABLE fact_history (
    owner TEXT NOT NULL,
    id TEXT NOT NULL,
    -- Of the fact's key, which a forgotten fact must not leave behind.
    key_digest TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (owner, id)
);
CREATE INDEX fact_history_by_key ON fact_history (owner, key_digest);
