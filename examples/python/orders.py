"""Write, catch a conflict and follow the feed with psycopg 3.

Usage: orders.py [CURSOR], after schema.sql, on the server that PGHOST names.
"""

import sys
import uuid
from collections.abc import Iterator
from typing import Any, NamedTuple

import psycopg
from psycopg.rows import class_row
from psycopg.types.json import Jsonb


class Event(NamedTuple):
    seq: int
    version: int
    type: str
    data: dict[str, Any]


def append(
    db: psycopg.Connection[Any], order: uuid.UUID, type: str, data: dict[str, Any], expected: int
) -> int:
    call = "SELECT journal.append('order', %s, %s, %s, expected_version => %s)"
    [(version,)] = db.execute(call, [order, type, Jsonb(data), expected])
    return int(version)


def events_after(db: psycopg.Connection[Any], cursor: int) -> Iterator[Event]:
    """Every event up to the feed's present end. Keep the last seq to go on later."""
    page = (
        "SELECT seq, version, type, data FROM journal.events WHERE seq > %s ORDER BY seq LIMIT 1000"
    )
    with db.cursor(row_factory=class_row(Event)) as reader:
        while events := reader.execute(page, [cursor]).fetchall():
            yield from events
            cursor = events[-1].seq


def main(cursor: int) -> None:
    with psycopg.connect(autocommit=True) as db:
        order = uuid.uuid4()
        version = append(db, order, "OrderPlaced", {"total": 25}, expected=0)
        append(db, order, "OrderPaid", {}, expected=version)
        try:
            append(db, order, "OrderPaid", {}, expected=version)
        except psycopg.Error as error:
            if error.sqlstate != "JN001":
                raise
            print("conflict:", error.diag.message_detail)

        for event in events_after(db, cursor):
            print(event.seq, event.version, event.type)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
