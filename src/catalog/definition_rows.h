// Reading a table of definitions as catalogs are read. Every new session needs several of them, and
// planning queries for that took a third of its first write.
#pragma once

#include "pg/query.h"

namespace journal::catalog {

struct DefinitionScan {
  const char* table;  // in journal_private
  // Rows come in the byte order of the first, which is text if there can be several rows.
  std::initializer_list<const char*> columns{};
  // Only the rows with this in column "kind".
  std::optional<std::string_view> kind{};
  // Without one, all that is committed now.
  Snapshot snapshot = nullptr;
};

std::span<pg::Row> definition_rows(const DefinitionScan& scan);

}  // namespace journal::catalog
