#pragma once

namespace journal::worker {

// Lets a restored or copied database run its jobs, and raises the sequence above every stored
// event. Only for the database's owner.
void activate();

}  // namespace journal::worker
