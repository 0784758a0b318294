// How many runners a supervisor keeps, and how it shares the server's slots with other databases.
// Everything here is called under the registry's lock, apart from `send_runners_away`.
#pragma once

#include "background/registry.h"

namespace journal::worker {

// Starts a runner if a lane has waited too long for one. Returns when to look again.
background::Due add_runner_if_needed(background::Home& home);

// Lets go of spare runners, and of the last idle one if another database has none.
void dismiss_idle_runners(background::Home& home);

// Of the other databases that have work by then and no supervisor, the one that has waited longest.
background::Home* longest_waiting(const background::Home& home, background::Due by);

// Waits briefly for the runners to end their batches, and then terminates them.
void send_runners_away(background::Home& home);

}  // namespace journal::worker
