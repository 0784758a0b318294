#include "command/sources.h"

#include "pg/role.h"
#include "pg/transaction.h"
#include "store/answers.h"
#include "store/history.h"

namespace journal::command {
namespace {

enum class Sight : uint8_t { readable, deleted, barred };

// Policies cannot say whose a deleted row was.
bool has_lost_its_row(catalog::Kind& kind, const catalog::EntityId& id) {
  bool lost = false;
  if (!kind.has_table()) return lost;
  pg::as_role(kind.owner, pg::Sandbox::all_rows,
              [&] { lost = !store::read_history(kind, id, store::Access(kind)).row; });
  return lost;
}

Sight sight_of(std::string_view history) {
  CHECK_FOR_INTERRUPTS();
  const auto name = store::split_history_name(history);
  catalog::Kind* found = catalog::find_kind(name.first, catalog::Intent::read);
  Sight sight = Sight::barred;
  if (found == nullptr) return sight;
  catalog::with_kind(*found, [&](catalog::Kind& kind) {
    const store::Access access(kind);
    if (!access.has_any(ACL_SELECT)) return;
    sight = Sight::readable;
    if (!access.is_policed()) return;
    const catalog::EntityId id = catalog::read_id(kind, name.second);
    pg::as_new_statement([&] {
      if (!store::read_history(kind, id, access).hidden) return;
      sight = has_lost_its_row(kind, id) ? Sight::deleted : Sight::barred;
    });
  });
  return sight;
}

}  // namespace

void Sources::note(std::string_view history) {
  for (Sources* sources = innermost; sources != nullptr; sources = sources->outer_) {
    pg::Vector<std::string_view>& noted = sources->histories_;
    if (!noted.empty() && noted.back() == history) continue;
    pg::in_context(sources->memory_, [&] { noted.push_back(pg::c_string(history)); });
  }
}

void Sources::note_history(const catalog::Kind& kind, std::string_view entity_id) {
  note(store::history_name(kind.name, entity_id));
}

pg::Texts Sources::histories() {
  std::ranges::sort(histories_);
  return {histories_.begin(), std::unique(histories_.begin(), histories_.end())};
}

pg::Texts readable_among(pg::Texts histories) {
  pg::Vector<std::string_view> readable;
  for (const std::string_view history : histories) {
    if (sight_of(history) != Sight::barred) readable.push_back(history);
  }
  return readable;
}

void require_readable(pg::Texts histories, std::string_view command) {
  for (const std::string_view history : histories) {
    if (sight_of(history) == Sight::readable) continue;
    pg::deny("command \"%s\" has run with this key, but this role may not read its answer",
             pg::clip(command));
  }
}

}  // namespace journal::command
