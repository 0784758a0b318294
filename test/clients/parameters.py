"""What psycopg makes of the journal's arguments. drivers.test.mjs runs it."""

import json
import uuid
from datetime import datetime, timedelta, timezone

import psycopg
from psycopg.types.json import Jsonb

db = psycopg.connect(autocommit=True)


def value(sql, *parameters):
    return db.execute(sql, parameters).fetchone()[0]


def append(id, data):
    return value(
        "SELECT journal.append(%s, %s, %s, %s, %s, %s, %s)",
        "log",
        id,
        "Noted",
        data,
        None,
        None,
        None,
    )


# psycopg picks smallint, integer, bigint or numeric by size, and prepares the sixth call.
for id in ["text", uuid.uuid4(), 7, 2**20, 2**40, 2**70]:
    assert append(id, Jsonb({"n": 1})) == 1
    assert append(str(id), json.dumps({"n": 2})) == 2
    db.execute("SELECT journal.lock_all(%s, %s)", ["log", [id]])
assert append("text", Jsonb({"n": 2**53 + 1})) == 3

soon = datetime.now(timezone.utc) + timedelta(seconds=1)
load = "SELECT data FROM journal.load(%s, %s, after_version => %s, as_of => %s)"
assert value(load, "log", "text", 2, soon) == {"n": 2**53 + 1}
assert (
    value("SELECT journal.append_batch(%s, %s, %s)", "log", "batch", Jsonb([{"type": "Noted"}]))
    == 1
)

db.execute("SELECT journal.subscribe(%s, kinds => %s, partitions => %s)", ["other", ["log"], 2])
seq = value(
    "SELECT seq FROM journal.poll(%s, max_count => %s, wait => %s)",
    "reader",
    1,
    timedelta(seconds=1),
)
assert value("SELECT journal.checkpoint(%s, %s)", "reader", seq) == 2**53 + 1

claim = "SELECT job_id, attempt FROM journal.claim(%s, lease => %s)"
job = db.execute(claim, ["outside", timedelta(minutes=1)]).fetchone()
assert value("SELECT journal.ack(%s, %s)", *job) is True

assert db.execute("CALL journal.repair_all(%s, batch_size => %s)", ["order", 10]).fetchone()[
    :2
] == (0, 0)
print("ok")
