// What is kept of a stream's newest event when it is trimmed, so that policies can still say whose
// the stream is. Judged with NULL for its meta, it would be closed to its own tenant, and open to
// every tenant under a policy that shares the events that name none.
//
// The archive's directory has the event's seq, version and time. Whatever else the policies read at
// the time of the trim goes into journal_private.lives, as a deleted row's values do. Of data and
// meta that is only the members that they name. A policy that could read any member keeps all of
// meta, but never all of data, which is what the trim is to remove.
//
// The record's last_row has those values under their columns' names, and under "kept" the list of
// PolicyInput::name. That tells a member which the event lacked from one which was not kept.
#pragma once

#include "catalog/kind.h"
#include "pg/callback.h"
#include "store/policy_inputs.h"

namespace journal::store {

// Empty for an entity, and for a stream whose policies need nothing kept.
pg::Vector<PolicyInput> inputs_to_keep(const catalog::Kind& kind);
void keep_trimmed_head(const Event& event, std::span<const PolicyInput> inputs);

// Fills in an event that has only what the directory knows. False if the policies that bind the
// current role read something that was not kept.
bool restore_trimmed_head(const catalog::Kind& kind, Event& event);

// For an erasure. Drops each kept value of data or meta that `is_left(name, value)` does not take.
void erase_trimmed_head(const catalog::Kind& kind, std::string_view entity_id,
                        pg::Callback<bool(std::string_view, Jsonb*)> is_left);
// Drops the records whose kept meta contains `match`.
void erase_trimmed_heads_with_meta(const catalog::Kind& kind, Jsonb* match);

}  // namespace journal::store
