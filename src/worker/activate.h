// journal.activate.
#pragma once

namespace journal::worker {

// Lets a restored or copied database run its jobs, and makes the sequence jump if the events came
// without it. Only for the database's owner.
void activate();

}  // namespace journal::worker
