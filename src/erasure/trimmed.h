// What an erasure cannot reach because events have been trimmed.
//
// Nothing says of which types those events were, so a reader of the kind is listed whatever its
// filter on types. So is a projection with an on_forget, since there is no event to call that with.
// Call these while a KindErasure holds off trims.
#pragma once

#include "erasure/remains.h"

namespace journal::erasure {

// Lists the kind's readers, if the history has lost events.
void note_trimmed_history(catalog::Kind& kind, const catalog::EntityId& id, Remains& remains);

// For an erasure by tag. A tag can be personal data, so it goes with its event, and then any
// history that has lost events may have had it. Lists the kind and its readers, if there is one.
void note_trimmed_kind(catalog::Kind& kind, Remains& remains);

}  // namespace journal::erasure
