#include "worker/duties.h"

#include "effect/runner.h"
#include "feed/mark.h"
#include "projection/follow.h"
#include "webhook/delivery.h"
#include "write/expiry.h"

namespace journal::worker {

std::span<const background::Duty> duties() {
  static const std::initializer_list<background::Duty> all{
      projection::duty(), effect::handler_duty(), webhook::duty(),
      feed::mark_duty(),  write::expiry_duty,
  };
  return all;
}

}  // namespace journal::worker
