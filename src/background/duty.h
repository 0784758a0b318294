// What the background worker does. The one list of duties is in worker/process.cpp.
//
// A duty is a set of tasks, each with a time when it is next due. One task is run by one process at
// a time, one batch after another, and the task that has been due longest goes first. A task is
// also due when it first appears, when a commit wakes it, after its process died, and once a
// minute.
#pragma once

#include "pg/value.h"

namespace journal::background {

// When a task is next due: a time, or one of these two.
using Due = TimestampTz;
constexpr Due at_once = DT_NOBEGIN;
constexpr Due when_woken = DT_NOEND;

inline Due due_in(int64 milliseconds) { return GetCurrentTimestamp() + milliseconds * 1000; }

// How many effects and async projections of one database the worker takes on.
constexpr size_t max_defined_tasks = 1000;

enum class Process : uint8_t {
  // For batches of a few milliseconds that run no user's code. Its lock_timeout is short.
  supervisor,
  runner,
};

struct Duty {
  // With a task's name, what `task_id` takes. Duties may share it if their tasks' names differ.
  const char* topic;
  Process process;

  // The names of the tasks, in the current memory context. Called in a transaction, and again after
  // every change to a table that holds definitions. With no task at all, the worker leaves.
  pg::Texts (*tasks)();

  // One bounded batch. Called outside any transaction (see `transact`), as a superuser, in a memory
  // context that is reset afterwards. The task's definition may be gone by now. An error that
  // escapes is logged and shown in journal.status, and the task is tried again a second later.
  Due (*run)(std::string_view task);

  // In a restored or copied database the duty has no tasks until journal.activate() is called.
  bool needs_activation = false;
};

// What `tasks` returns for a duty that has one task, named "", or none.
inline pg::Texts one_task_if(bool is_needed) {
  static constexpr std::array<std::string_view, 1> nameless{""};
  return pg::Texts(nameless).first(is_needed ? 1 : 0);
}

}  // namespace journal::background
