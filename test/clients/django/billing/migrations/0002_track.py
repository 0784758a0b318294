from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("billing", "0001_initial"), ("auth", "0001_initial")]
    operations = [
        migrations.RunSQL("CREATE EXTENSION IF NOT EXISTS journal", migrations.RunSQL.noop),
        migrations.RunSQL(
            "SELECT journal.track('billing_invoice', 'invoices')",
            "SELECT journal.untrack('invoices')",
        ),
        migrations.RunSQL(
            "SELECT journal.track('auth_user', ignore => '{password, last_login}')",
            "SELECT journal.untrack('auth_user')",
        ),
    ]
