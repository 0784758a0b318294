// Reading a subscription, with or without waiting, and how far behind it is.
#pragma once

#include "feed/subscription.h"
#include "pg/function.h"

namespace journal::feed {

struct Poll {
  std::string_view name;
  int32 partition;
  int32 max_count;
  TimestampTz deadline;
};

void poll(const Poll& request, const pg::ResultSet& result);

// The rows of journal_private.subscription_states.
void list_subscriptions(const pg::ResultSet& result);

}  // namespace journal::feed
