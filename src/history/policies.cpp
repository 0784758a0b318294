#include "history/policies.h"

#include "pg/row_security.h"
#include "pg/transaction.h"

namespace journal::history {
namespace {

using catalog::Kind;
using pg::RowValues;
using pg::SimplePolicies;

struct Commands {
  SimplePolicies* select;
  SimplePolicies* insert;
  SimplePolicies* update;
  SimplePolicies* remove;

  static Commands load(const Kind& kind) {
    const auto make = [&](CmdType command) {
      return SimplePolicies::make(kind.governing().oid, command);
    };
    return {make(CMD_SELECT), make(CMD_INSERT), make(CMD_UPDATE), make(CMD_DELETE)};
  }
};

// Null if the role lacks a privilege that the statement needs, or its policies are not simple.
SimplePolicies* policies_for(Kind& kind, const Access& access, AclMode command) {
  if (!access.has_any(command) || (command != ACL_INSERT && !access.has_any(ACL_SELECT)))
    return nullptr;
  const Commands& all = kind.part<Commands>();
  SimplePolicies* policies = command == ACL_SELECT   ? all.select
                             : command == ACL_INSERT ? all.insert
                             : command == ACL_UPDATE ? all.update
                                                     : all.remove;
  return policies->may_pass() ? policies : nullptr;
}

RowValues values_of(const Row& row) { return {row.values, row.nulls}; }

// A function that a policy calls may read tables, and must see what the write has stored so far.
bool pass_as_new_statement(SimplePolicies& policies, RowValues before, RowValues after) {
  bool passes = false;
  pg::as_new_statement([&] { passes = policies.pass(before, after); });
  return passes;
}

}  // namespace

bool plainly_shows(Kind& kind, const Access& access, const Row& row) {
  if (!access.row_security_active()) return true;
  SimplePolicies* policies = policies_for(kind, access, ACL_SELECT);
  return policies != nullptr && policies->pass(values_of(row), {});
}

bool plainly_shows(Kind& kind, const Access& access, const pg::Tuple& stream_event) {
  TupleTableSlot* slot = stream_event.slot;
  if (access.row_security_active()) slot_getallattrs(slot);
  return plainly_shows(kind, access, Row{slot->tts_values, slot->tts_isnull});
}

bool plainly_accepts(const History& history, const RowTable& table, const Access& access,
                     const Row* row) {
  if (!access.row_security_active()) return true;
  SimplePolicies* policies = policies_for(history.kind, access, privilege_to_store(history, row));
  if (policies == nullptr) return false;
  RowValues before;
  // The reducers have changed `history.row` in place, so the old row must come from the table.
  if (history.row)
    before = values_of(table.row_of(tuple_at(table.relation(), history.row_location.tid)));
  return pass_as_new_statement(*policies, before, row != nullptr ? values_of(*row) : RowValues{});
}

// A statement trigger runs before the executor asks the policies, and may change their answer.
bool plainly_accepts(Kind& kind, const Access& access, const store::Event& stream_event) {
  if (!access.row_security_active()) return true;
  SimplePolicies* policies = policies_for(kind, access, ACL_INSERT);
  return policies != nullptr && !kind.events.needs_executor &&
         pass_as_new_statement(*policies, {},
                               {stream_event.values.data(), stream_event.nulls.data()});
}

}  // namespace journal::history
