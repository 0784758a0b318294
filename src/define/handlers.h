// Handlers under migrations. Definitions store them by name, so each ALTER and DROP is bracketed:
// a function that was renamed or moved is followed, and one that was dropped refuses the command.
#pragma once

#include "pg/postgres.h"

namespace journal::define {

void note_handlers(const Node* statement);
void follow_handlers(Node* statement);

}  // namespace journal::define
