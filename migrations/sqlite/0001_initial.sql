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
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (owner, id)
);
CREATE INDEX conversations_by_activity ON conversations (owner, updated_at, id);

CREATE TABLE messages (
    owner TEXT NOT NULL,
    conversation_id TEXT NOT NULL,
    position BIGINT NOT NULL,
    id TEXT NOT NULL,
    run_id TEXT,
    -- 0 for tool results, and for assistant turns with no text.
    spoken BIGINT NOT NULL,
    body TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (owner, conversation_id, position),
    FOREIGN KEY (owner, conversation_id) REFERENCES conversations (owner, id) ON DELETE CASCADE
);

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
CREATE UNIQUE INDEX runs_one_writer ON runs (owner, conversation_id) WHERE status = 'running';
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
    fence BIGINT NOT NULL
);
CREATE INDEX jobs_by_due_time ON jobs (due_at) WHERE status <> 'failed';
