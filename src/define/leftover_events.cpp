#include "define/leftover_events.h"

#include "common/error.h"
#include "pg/query.h"
#include "pg/role.h"
#include "sequence/sequence.h"
#include "store/merge.h"

namespace journal::define {

bool is_leftover_of(Oid table, std::string_view kind) {
  static pg::Query query(R"(
    SELECT FROM pg_inherits JOIN pg_constraint ON conrelid = inhrelid
    WHERE inhrelid = $1 AND inhparent = 'journal_private.events'::regclass
      AND pg_get_constraintdef(pg_constraint.oid) =
          format('CHECK ((kind = ''%s''::text))', replace($2, '''', ''''''))
      AND inhrelid NOT IN (SELECT events_table FROM journal_private.kinds))");
  if (query.run({pg::Regclass{table}, kind}, pg::Sees::latest).empty()) return false;
  pg::require_ownership(table);
  // Its owner may have written any seq into it, and the sequence is everyone's.
  if (!has_privs_of_role(GetUserId(), ROLE_PG_DATABASE_OWNER)) {
    pg::deny("must be owner of the database to take up the events in \"%s\"", get_rel_name(table));
  }
  LockRelationOid(table, ShareRowExclusiveLock);
  return true;
}

void admit_leftover(std::string_view kind) {
  // An open writer may have drawn one of these numbers.
  for (const catalog::StoredKind& stored : catalog::stored_kinds())
    catalog::lock_tables(stored.events, stored.table, ShareLock);
  PushActiveSnapshot(GetLatestSnapshot());
  const std::array own{&catalog::lock_kind(kind, catalog::Intent::read)};
  const int64 highest = store::first_merged_seq(own, 0, PG_INT64_MAX, BackwardScanDirection);

  int64 previous = 0;
  store::each_merged_event(
      store::lock_every_kind(), 0, highest, [&](catalog::Kind&, const store::Event& event) {
        if (std::exchange(previous, event.seq()) != event.seq()) return true;
        Error(Code::bad_definition, "another kind has an event with seq " INT64_FORMAT, previous)
            .about(kind)
            .hint("Pass another name as events_table, and copy the events with journal.import.")
            .raise();
      });
  PopActiveSnapshot();
  if (highest > sequence::last_drawn_seq()) sequence::jump_sequence(highest);
}

}  // namespace journal::define
