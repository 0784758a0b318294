#include "define/tags.h"

#include "catalog/definition.h"
#include "define/listeners.h"
#include "tag/index.h"
#include "tag/reindex.h"

namespace journal::define {

using catalog::Intent;
using catalog::Kind;

// The kind's lock waits for its open writers and keeps new ones out until this commits. So every
// event is either indexed here or written under the new definition.
void define_tag(TagDefinition tag, bool replace) {
  catalog::check_name("tag", tag.name);
  const char* label = catalog::label("tag", tag.name);
  if (tag::has_name(tag.name)) {
    refuse(label, "its name has a colon",
           "A tag reads name:value, so the first colon ends the name.");
  }
  catalog::Saved saved{};
  catalog::with_kind(tag.kind, Intent::define, [&](Kind& kind) {
    if (tag.types) check_types(*(tag.types = pg::as_set(*tag.types)), std::array{&kind}, label);
    saved = catalog::save(
        {.table = "tags",
         .label = label,
         .kind = kind.name,
         .key = {{"name", tag.name}, {"kind", kind.name}},
         .given = {{"value", tag.value}, {"types", tag.types}, {"exclusive", tag.is_exclusive}},
         .derived = {{"value_sql", tag::Tagger::qualify(kind, tag.value, label)},
                     {"search_path", pg::current_search_path()}}},
        replace);
  });
  if (saved != catalog::Saved::unchanged || replace) reindex_tags(tag.kind);
}

void drop_tag(std::string_view name, std::string_view kind, bool if_exists) {
  if (!catalog::lock_stored_kind(kind, Intent::define)) {
    if (if_exists) return;
    catalog::refuse_unknown_kind(kind);
  }
  if (catalog::remove({.table = "tags",
                       .label = catalog::label("tag", name),
                       .kind = kind,
                       .key = {{"name", name}, {"kind", kind}}},
                      if_exists)) {
    tag::remove_tags_named(name, kind);
  }
}

void reindex_tags(std::string_view kind) {
  CommandCounterIncrement();
  if (!tag::has_tags(kind)) return;
  if (Kind* found = catalog::find_kind(kind, Intent::define)) {
    catalog::with_kind(*found, tag::reindex_kind);
  }
}

}  // namespace journal::define
