import json

from django.contrib.auth.models import Group, User
from django.db import IntegrityError, connection, transaction
from django.test import TestCase, TransactionTestCase

from .models import Invoice


def rows(sql, *values):
    with connection.cursor() as cursor:
        cursor.execute(sql, values)
        return cursor.fetchall()


def history(kind, entity_id):
    with connection.cursor() as cursor:
        cursor.execute("SELECT type, data::text FROM journal.load(%s, %s)", [kind, entity_id])
        return [(name, json.loads(data)) for name, data in cursor.fetchall()]


def types(kind, entity_id):
    return [name for name, _ in history(kind, entity_id)]


class Writes:
    def tearDown(self):
        self.assertEqual(rows("SELECT v.* FROM journal.kinds k, journal.verify_all(k.kind) v"), [])

    def test_the_actor_of_a_request_reaches_its_events(self):
        invoice = Invoice.objects.create(total=25)
        self.client.force_login(User.objects.create_user("ann"))
        self.assertEqual(self.client.post(f"/pay/{invoice.id}", {"answer": 503}).status_code, 503)
        self.assertEqual(types("invoices", invoice.id), ["row.inserted"])
        self.client.post(f"/pay/{invoice.id}")
        # save() sets every column, and the event has only the one that changed.
        self.assertEqual(history("invoices", invoice.id)[1:], [("row.updated", {"status": "paid"})])
        actors = rows("SELECT meta->>'actor' FROM journal.load('invoices', %s)", invoice.id)
        self.assertEqual(actors, [(None,), ("ann",)])

    def test_bulk_writes_and_deletes_of_related_rows(self):
        ann = User.objects.create_user("ann")
        ann.groups.add(Group.objects.create(name="clerks"))
        membership = User.groups.through.objects.get().id
        invoices = Invoice.objects.bulk_create(Invoice(owner=ann, total=n) for n in range(3))
        invoices[0].total = 7
        Invoice.objects.bulk_update(invoices, ["total"])
        ann.delete()
        self.assertEqual(
            history("invoices", invoices[0].id)[1:],
            [("row.updated", {"total": 7}), ("row.updated", {"owner_id": None})],
        )
        self.assertEqual(types("invoices", invoices[1].id), ["row.inserted", "row.updated"])
        self.assertEqual(types("auth_user_groups", membership), ["row.inserted", "row.deleted"])

    def test_a_failed_block_and_an_ignored_column_leave_no_event(self):
        ann = User.objects.create_user("ann")
        with self.assertRaises(IntegrityError), transaction.atomic():
            User.objects.update(email="ann@example.com")
            User.objects.create_user("ann")
        User.objects.update(password="secret")
        [(_, data)] = history("auth_user", ann.id)
        self.assertEqual(data["username"], "ann")
        self.assertNotIn("password", data)


class RolledBack(Writes, TestCase):
    pass


class Truncated(Writes, TransactionTestCase):
    pass


class HistoryTestCase(TransactionTestCase):
    reset_sequences = True

    def setUp(self):
        with connection.cursor() as cursor:
            cursor.execute("SELECT journal.purge_all('invoices')")


class Purged(HistoryTestCase):
    def test_an_id_starts_again_at_version_1(self):
        self.assertEqual(Invoice.objects.create(total=1).id, 1)
        self.assertEqual(types("invoices", 1), ["row.inserted"])

    test_and_again = test_an_id_starts_again_at_version_1
