"""The store's format. Chats keep their MCP servers for days, so a later version only adds to it."""

OLDEST_READER = 1
"""The oldest format version whose program may still use a store that this version has migrated."""

MIGRATIONS = [
    """
    CREATE TABLE format (oldest_reader INTEGER NOT NULL);
    INSERT INTO format VALUES (1);

    CREATE TABLE agents (
        address TEXT PRIMARY KEY, provider TEXT NOT NULL, session_id TEXT NOT NULL, node_id TEXT NOT NULL,
        handle TEXT NOT NULL UNIQUE, registered_name TEXT NOT NULL, aliases TEXT NOT NULL,
        title TEXT NOT NULL, title_key TEXT NOT NULL, status TEXT NOT NULL, cwd TEXT NOT NULL,
        sandbox TEXT NOT NULL, sendable INTEGER NOT NULL, enabled INTEGER NOT NULL, source TEXT NOT NULL,
        open_command TEXT NOT NULL, details TEXT NOT NULL, active_at REAL NOT NULL,
        first_seen_at REAL NOT NULL, last_seen_at REAL NOT NULL, last_verified_at REAL NOT NULL,
        last_error TEXT NOT NULL
    );
    CREATE INDEX agents_by_title ON agents (title_key);
    CREATE INDEX agents_by_activity ON agents (active_at) WHERE sendable AND enabled;
    CREATE INDEX agents_open ON agents (provider) WHERE status IN ('idle', 'busy', 'waiting_for_approval');

    CREATE TABLE names (
        name_key TEXT PRIMARY KEY, address TEXT NOT NULL REFERENCES agents ON DELETE CASCADE
    ) WITHOUT ROWID;
    CREATE INDEX names_by_address ON names (address);

    CREATE TABLE nodes (
        node_id TEXT PRIMARY KEY, host TEXT NOT NULL, display_name TEXT NOT NULL, aliases TEXT NOT NULL,
        ssh_user TEXT NOT NULL, ssh_key_path TEXT NOT NULL, port INTEGER, launcher TEXT NOT NULL,
        enabled INTEGER NOT NULL, last_seen_at REAL NOT NULL, last_verified_at REAL NOT NULL,
        last_error TEXT NOT NULL
    );

    CREATE TABLE messages (
        seq INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL,
        sender TEXT NOT NULL, sender_name TEXT NOT NULL, sender_sandbox TEXT NOT NULL,
        target TEXT NOT NULL, target_name TEXT NOT NULL, provider TEXT NOT NULL,
        addressed_title TEXT NOT NULL, new_chat TEXT, reply_to TEXT NOT NULL,
        expect_reply INTEGER NOT NULL, steer INTEGER NOT NULL, wake INTEGER NOT NULL,
        confined_only INTEGER NOT NULL, key TEXT NOT NULL, digest TEXT NOT NULL,
        created_at REAL NOT NULL, expires_at REAL,
        state TEXT NOT NULL, method TEXT NOT NULL, reason_code TEXT NOT NULL, reason TEXT NOT NULL,
        turn TEXT, evidence TEXT NOT NULL, attempting INTEGER NOT NULL, attempted_at REAL NOT NULL,
        updated_at REAL NOT NULL, due_at REAL, stalled_at REAL, held INTEGER NOT NULL,
        forwarded INTEGER NOT NULL, cancelled INTEGER NOT NULL, told TEXT NOT NULL
    );
    CREATE UNIQUE INDEX messages_by_key ON messages (sender, key) WHERE key != '';
    CREATE INDEX messages_by_pair ON messages (sender, target);
    CREATE INDEX messages_by_target ON messages (target);
    CREATE INDEX messages_by_reply ON messages (reply_to) WHERE reply_to != '';
    CREATE INDEX messages_due ON messages (due_at) WHERE due_at IS NOT NULL;
    CREATE INDEX messages_open ON messages (target) WHERE due_at IS NOT NULL;
    CREATE INDEX messages_unsent ON messages (target, sender) WHERE state = 'accepted_by_axiowl';
    CREATE INDEX messages_uncertain ON messages (sender, digest) WHERE state = 'uncertain';

    -- Apart, so that a change of state does not write a large body again.
    CREATE TABLE texts (
        seq INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
        head TEXT NOT NULL, tail TEXT NOT NULL, body TEXT NOT NULL
    );

    CREATE TABLE events (
        seq INTEGER PRIMARY KEY AUTOINCREMENT, at REAL NOT NULL, kind TEXT NOT NULL,
        message_id TEXT NOT NULL, detail TEXT NOT NULL
    );

    CREATE TABLE permissions (
        sender TEXT NOT NULL, target TEXT NOT NULL, PRIMARY KEY (sender, target)
    ) WITHOUT ROWID;

    CREATE TABLE streaks (
        sender TEXT PRIMARY KEY, sends INTEGER NOT NULL, repeats INTEGER NOT NULL, digest TEXT NOT NULL,
        last_at REAL NOT NULL
    ) WITHOUT ROWID;

    CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
    """,
    "ALTER TABLE agents ADD COLUMN sandbox_seen_at REAL NOT NULL DEFAULT 0",
]

VERSION = len(MIGRATIONS)
