#include "erasure/trimmed.h"

#include "pg/transaction.h"
#include "projection/projection.h"
#include "store/archive.h"
#include "store/events.h"

namespace journal::erasure {
namespace {

void note_readers(catalog::Kind& kind, Remains& remains) {
  const int64 highest = store::Events(kind).highest_trimmed_seq();
  // Histories that were trimmed before their import have shown this database's readers nothing.
  if (highest <= 0) return;
  const auto has_kind = [&](pg::Texts kinds) { return std::ranges::count(kinds, kind.name) > 0; };
  for (const projection::Projection& projection : projection::all()) {
    if (has_kind(projection.kinds) && projection.skipped_through < highest)
      remains.add("projection", projection.name, kind.name);
  }
  for (const feed::Cursor& cursor : feed::all_cursors()) {
    if (cursor.partition == 0 && (!cursor.filter.kinds || has_kind(*cursor.filter.kinds)))
      remains.add("subscription", cursor.name, kind.name);
  }
  for (const effect::Effect& effect : effect::all_effects()) {
    if (effect.kind == kind.name) remains.add("effect", effect.name, kind.name);
  }
}

}  // namespace

void note_trimmed_history(catalog::Kind& kind, const catalog::EntityId& id, Remains& remains) {
  pg::with_latest_snapshot([&] {
    if (store::Events(kind).trim_mark(id).version > 0) note_readers(kind, remains);
  });
}

void note_trimmed_kind(catalog::Kind& kind, Remains& remains) {
  pg::with_latest_snapshot([&] {
    const std::optional<store::Archive> archive = store::Archive::of(kind);
    if (!archive || archive->trimmed().newest_at == DT_NOBEGIN) return;
    remains.add("trimmed", kind.name, kind.name);
    note_readers(kind, remains);
  });
}

}  // namespace journal::erasure
