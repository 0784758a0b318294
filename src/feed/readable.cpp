#include "feed/readable.h"

namespace journal::feed {

catalog::Kind* lock_if_readable(const catalog::StoredKind& stored) {
  bool is_gone = false;
  const Oid table = OidIsValid(stored.table) ? stored.table : stored.events;
  // If the table has just been dropped, the kind is governed by another or is gone as well.
  if (pg_class_aclcheck_ext(table, GetUserId(), ACL_SELECT, &is_gone) != ACLCHECK_OK && !is_gone) {
    return nullptr;
  }
  catalog::Kind* kind = catalog::find_kind(stored.name, catalog::Intent::read);
  return kind != nullptr && store::Access(*kind).has_any(ACL_SELECT) ? kind : nullptr;
}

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
