#include "feed/policies.h"

namespace journal::feed {

bool Policies::ask(const store::Event& event) {
  const std::string_view id = event.entity_id();
  if (!has_rows_ || id.size() > last_id_.size()) return access_.shows(event);
  if (id != std::string_view(last_id_.data(), last_length_)) {
    last_answer_ = access_.shows(event);
    last_length_ = id.copy(last_id_.data(), id.size());
  }
  return last_answer_;
}

}  // namespace journal::feed
