// The histories that a command's answer may hold data of: those that its journal calls name.
// `forget` finds the answer by them, and a retry gets it only while it may still read them.
#pragma once

#include "catalog/entity_id.h"
#include "pg/error.h"

namespace journal::command {

class Sources {
 public:
  // Notes every history that `body` names.
  template <class Body>
  void watch(Body&& body) {
    outer_ = innermost;
    pg::with_value(innermost, this,
                   [&] { pg::with_value(catalog::on_history_named, &note_history, body); });
  }

  // Each once, as store::history_name spells it.
  pg::Texts histories();

  // An answer that is given again passes its sources on to the commands around it.
  static void note(std::string_view history);

 private:
  static void note_history(const catalog::Kind& kind, std::string_view entity_id);

  static inline Sources* innermost = nullptr;
  Sources* outer_ = nullptr;
  MemoryContext memory_ = CurrentMemoryContext;
  pg::Vector<std::string_view> histories_;
};

// Those that the current role may read, or could until their row was deleted.
pg::Texts readable_among(pg::Texts histories);

// Raises 42501 unless the current role may read them all.
void require_readable(pg::Texts histories, std::string_view command);

}  // namespace journal::command
