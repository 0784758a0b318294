// The HTTP request of one webhook: its body, its headers and its signatures.
#pragma once

#include "effect/queue.h"
#include "http/client.h"
#include "webhook/service.h"

namespace journal::webhook {

// journal.webhook_ca_file
void define_setting();

// The POST for one attempt, in the current memory context and without its tag. Raises if the event
// has no form in UTF-8.
http::Request build_request(const effect::Effect& effect, const Service& service,
                            const effect::Claimed& claimed);

}  // namespace journal::webhook
