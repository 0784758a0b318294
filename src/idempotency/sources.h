// The histories that a running command's answer may hold data of: those that its journal calls
// name, and those that its plain writes add to. `forget` finds the stored answer by them, and a
// retry gets it only while it may still read them.
#pragma once

#include "catalog/kind.h"
#include "pg/call_stack.h"
#include "store/event.h"

namespace journal::idempotency {

// The parts as one text, in the current memory context.
std::string_view joined(std::initializer_list<std::string_view> parts);

// A history's kind and id as one text, and back.
std::string_view history_name(std::string_view kind, std::string_view entity_id);
std::pair<std::string_view, std::string_view> split_history_name(std::string_view name);

class Sources {
 public:
  void add(std::string_view history);
  // Each once, as history_name spells it.
  pg::Texts histories();

  void add_written(int64 seq);
  // An array of the seqs of the events that were written and not rolled back. NULL for none.
  pg::Value written_seqs() const;

 private:
  struct WrittenEvent {
    int64 seq;
    TransactionId writer;
  };

  MemoryContext memory_ = CurrentMemoryContext;
  pg::Vector<std::string_view> histories_;
  pg::Vector<WrittenEvent> written_;
};

// One frame for each running command that will store its answer.
inline pg::CallStack<Sources> sources;

// For every call that reads or writes a history which its caller names: parses the id, and notes
// the history as a source of the running commands.
catalog::EntityId parse_and_note(const catalog::Kind& kind, pg::Value entity_id);
// An answer that is given again passes its sources on to the commands around it.
void note_source(std::string_view history);
// For all events that are being stored. No call has named the histories of plain writes.
void note_written(std::span<const store::Event> events, bool are_plain_writes);

}  // namespace journal::idempotency
