// Rules and reducers over one history's new events, and storing the row that they give.
#pragma once

#include "write/commit.h"

namespace journal::write {

// The fold step of a commit. Raises unless the role's privileges, the rules and the row's state
// allow each event.
//
// The row is stored once at the end. An append also stores it before each delete, so that triggers
// see each life of it. An import leaves out the lives that begin and end inside it: its triggers
// fire only at its end, when a cascade from such a delete would take rows of a later life.
void decide(Commit& commit, Change& change, std::span<const store::Event> events);

// How many of the drafts can be decided together. A rule that reads tables must find the events
// before its own stored and projected, so it begins a new commit.
size_t count_decidable(catalog::Kind& kind, std::span<const Draft> drafts);

}  // namespace journal::write
