// Rules and reducers over a write's events, before anything is stored.
#pragma once

#include "store/history.h"

namespace journal::write {

// What to do to the row, in order: store these values, or with none, delete it. A row is stored
// before each delete, so that no version of it slips past constraints, triggers and policies.
using RowChanges = std::span<const std::optional<store::Row>>;

// Raises unless every event is allowed, for this role, by its rule and by the row's state.
RowChanges decide(const store::History& history, std::span<const store::Event> events,
                  const store::Access& access);

// For events that have already happened. After an error, `reached` is the index of the event.
RowChanges decide_without_rules(const store::History& history, std::span<const store::Event> events,
                                const store::Access& access, size_t& reached);

// Inside store::writing.
void change_row(store::History& history, RowChanges changes, const store::Access& access);

}  // namespace journal::write
