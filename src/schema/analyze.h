// What can be known about a schema once its references are resolved.
#pragma once

#include "schema/node.h"

namespace journal::schema {

// Refuses cycles that never move on to a part of the value, works out the types that each node
// admits, and finds the discriminators of unions.
void analyze(Nodes nodes);

}  // namespace journal::schema
