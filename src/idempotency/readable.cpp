#include "idempotency/readable.h"

#include "history/history.h"
#include "idempotency/key.h"
#include "idempotency/sources.h"
#include "pg/transaction.h"

namespace journal::idempotency {
namespace {

using catalog::Kind;
using history::Access;

// The versions of a history that an answer may hold data of. It is stored as "after-through/name",
// or as the history's name alone if it is all of it.
struct Part {
  std::string_view history;
  int64 after = 0;
  int64 through = PG_INT64_MAX;

  static Part parse(std::string_view text) {
    const size_t slash = text.find_first_of(":/");
    if (slash == std::string_view::npos || text[slash] == ':') return {text};
    Part part{text.substr(slash + 1)};
    const char* dash = std::from_chars(text.data(), text.data() + slash, part.after).ptr;
    if (*dash != '-') refuse_damaged_key();
    std::from_chars(dash + 1, text.data() + slash, part.through);
    return part;
  }

  std::string_view text() const {
    return psprintf(INT64_FORMAT "-" INT64_FORMAT "/%s", after, through, pg::c_string(history));
  }
};

// False if the kind is gone or the role has no SELECT on it, and else what `ask` says.
template <class Ask>
bool with_readable_kind(std::string_view history, Ask&& ask) {
  CHECK_FOR_INTERRUPTS();
  const auto name = split_history_name(history);
  Kind* found = catalog::find_kind(name.first, catalog::Intent::read);
  bool answer = false;
  if (found == nullptr) return answer;
  catalog::with_kind(*found, [&](Kind& kind) {
    const Access access(kind);
    if (!access.has_any(ACL_SELECT)) return;
    answer = true;
    if (!kind.governing().row_security) return;
    pg::as_new_statement([&] { answer = ask(kind, kind.key.parse(name.second), access); });
  });
  return answer;
}

bool is_readable(const Part& part) {
  return with_readable_kind(
      part.history, [&](Kind& kind, const catalog::EntityId& id, const Access& access) {
        if (!access.row_security_active()) return true;
        if (!kind.has_table()) return !history::read_history(kind, id, access).hidden;
        const store::Head head =
            store::Events(kind).head(id, 0, GetActiveSnapshot(), [](const auto&...) {});
        const int64 through = std::min(part.through, head.version);
        for (int64 after = part.after; after < through;) {
          const history::Life life = access.life_at(id, after + 1);
          if (!life.is_shown) return false;
          after = life.through;
        }
        // A row older than its journal has no events.
        return through > 0 || !history::read_history(kind, id, access).hidden;
      });
}

}  // namespace

pg::Texts readable_among(pg::Texts histories) {
  pg::Vector<std::string_view> readable;
  for (const std::string_view history : histories) {
    const size_t count = readable.size();
    const bool is_shown = with_readable_kind(
        history, [&](Kind& kind, const catalog::EntityId& id, const Access& access) {
          const history::History now = history::read_history(kind, id, access);
          if (!kind.has_table() || now.head.version == 0) return !now.hidden;
          access.each_shown_range(id, [&](int64 after, int64 through) {
            readable.push_back(Part{history, after, std::min(through, now.head.version)}.text());
            return true;
          });
          return true;
        });
    if (is_shown && readable.size() == count) readable.push_back(history);
  }
  return readable;
}

bool are_readable(pg::Texts parts) {
  return std::ranges::all_of(parts,
                             [](std::string_view part) { return is_readable(Part::parse(part)); });
}

void require_readable(pg::Texts parts, std::string_view command) {
  if (are_readable(parts)) return;
  pg::deny("command \"%s\" has run with this key, but this role may not read its answer",
           pg::clip(command));
}

}  // namespace journal::idempotency
