#include "history/access.h"

#include "pg/error.h"
#include "pg/permission_hook.h"
#include "pg/query.h"
#include "store/events.h"

extern "C" {
#include <utils/rls.h>
}

namespace journal::history {
namespace {

struct RowProbe {
  pg::Statement* statement;

  static RowProbe load(const catalog::Kind& kind) {
    return {pg::Statement::make(psprintf(
        "SELECT FROM %s WHERE %s", pg::qualified_name(kind.table.oid), kind.key.predicate()))};
  }
};

}  // namespace

Access::Access(catalog::Kind& kind)
    : kind_(&kind),
      granted_(
          pg_class_aclmask(kind.governing().oid, GetUserId(), ACL_SELECT | any_write, ACLMASK_ALL)),
      row_security_active_(granted_ != 0 && kind.governing().row_security &&
                           check_enable_rls(kind.governing().oid, InvalidOid, false) ==
                               RLS_ENABLED) {}

void Access::deny() const {
  aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(kind_->governing().oid));
  pg_unreachable();
}

void Access::report(AclMode privilege) const {
  // An owner may have revoked from itself a privilege that its repairs do not need.
  if ((reported_ & privilege) != 0 || !has_any(privilege)) return;
  reported_ |= privilege;
  pg::report_access(kind_->governing().oid, privilege, role_);
}

bool Access::shows_row(const catalog::EntityId& id) const {
  if (!row_security_active_ || !kind_->has_table()) return true;
  return kind_->part<RowProbe>()
             .statement->run(kind_->key.parameters(id), pg::Sees::caller)
             .processed > 0;
}

bool Access::shows_stream_event(int64 seq) const {
  return !row_security_active_ || kind_->has_table() || store::Events(*kind_).policies_show(seq);
}

bool Access::shows_stream_head(const catalog::EntityId& id, const store::Head& head) const {
  return !row_security_active_ || store::Events(*kind_).policies_show(id, head);
}

bool Access::shows(const store::Event& event) const {
  if (!row_security_active_) return true;
  if (!kind_->has_table()) return shows_stream_event(event.seq());
  return life_at(kind_->key.parse(event[store::Field::entity_id]), event.version()).is_shown;
}

Life Access::life_at(const catalog::EntityId& id, int64 version) const {
  if (!row_security_active_ || !kind_->has_table()) return {PG_INT64_MAX, true};
  // Judging leaves garbage, and a caller may go through any number of lives.
  MemoryContext scratch = pg::make_context("journal life");
  const Life life = pg::in_context(
      scratch, [&] { return judge_life(*kind_, *this, id, std::max<int64>(version, 1)); });
  MemoryContextDelete(scratch);
  return life;
}

void Access::each_shown_range(const catalog::EntityId& id,
                              pg::Callback<bool(int64 after, int64 through)> visit) const {
  int64 after = 0;
  for (int64 through = 0; through != PG_INT64_MAX;) {
    const Life life = life_at(id, through + 1);
    if (!life.is_shown) {
      if (after < through && !visit(after, through)) return;
      after = life.through;
    }
    through = life.through;
  }
  if (after != PG_INT64_MAX) visit(after, PG_INT64_MAX);
}

int64 Access::last_shown_version(const catalog::EntityId& id) const {
  int64 version = 0;
  each_shown_range(id, [&](int64, int64 through) {
    if (through != PG_INT64_MAX) version = through;
    return true;
  });
  return version;
}

void deny_by_policy(const catalog::Kind& kind) {
  pg::deny("the write violates row-level security policy for table \"%s\"",
           get_rel_name(kind.governing().oid));
}

catalog::Kind* lock_if_readable(const catalog::StoredKind& stored) {
  bool is_gone = false;
  const Oid table = OidIsValid(stored.table) ? stored.table : stored.events;
  // If the table has just been dropped, the kind is governed by another or is gone as well.
  if (pg_class_aclcheck_ext(table, GetUserId(), ACL_SELECT, &is_gone) != ACLCHECK_OK && !is_gone) {
    return nullptr;
  }
  catalog::Kind* kind = catalog::find_kind(stored.name, catalog::Intent::read);
  if (kind == nullptr) return nullptr;
  const Access access(*kind);
  access.report(ACL_SELECT);
  return access.has_any(ACL_SELECT) ? kind : nullptr;
}

}  // namespace journal::history
