#include "import/import.h"

#include "audit/log.h"
#include "common/settings.h"
#include "import/source.h"
#include "import/writer.h"
#include "pg/role.h"
#include "pg/uuid.h"
#include "projection/inline.h"
#include "store/provenance.h"
#include "store/statement.h"

namespace journal::importing {
namespace {

using catalog::Kind;

class Import {
 public:
  Import(Contents contents, Sorter& sorter, background::Progress& progress)
      : kinds_(contents.kinds),
        rows_(contents.rows),
        has_causes_(contents.has_causes),
        seqs_(contents.rows),
        sorter_(sorter),
        progress_(progress) {}

  int64 run() {
    pg::as_table_owner(other_owner().value_or(GetUserId()), [&] {
      projection::store_many_and_project(
          kinds_, rows_,
          [&] {
            write_kinds_from(0);
            progress_.begin("projecting");
            return std::array{projection::SeqRange{seqs_.after(), seqs_.through()}};
          },
          has_causes_);
    });
    return written_;
  }

 private:
  // If there is one, the projections too must leave nothing behind that would run as the caller.
  std::optional<Oid> other_owner() const {
    for (const std::string_view name : kinds_) {
      const Oid owner = catalog::lock_kind(name, catalog::Intent::write).owner;
      if (owner != GetUserId()) return owner;
    }
    return std::nullopt;
  }

  // Each kind's statement stays open until the later kinds are written, so that foreign keys and
  // other AFTER triggers see all rows, whichever way they point.
  void write_kinds_from(uint32 index) {
    if (index == kinds_.size()) return;
    check_stack_depth();
    catalog::with_kind(kinds_[index], catalog::Intent::write, [&](Kind& kind) {
      pg::as_table_owner(kind.owner, [&] {
        store::as_one_statement([&] {
          write_kind(kind, index);
          write_kinds_from(index + 1);
        });
      });
    });
  }

  void write_kind(Kind& kind, uint32 index) {
    Writer writer(kind, seqs_);
    const int64 before = written_;
    MemoryContext scratch = pg::make_context("journal import");
    while (sorter_.has_more_of(index)) {
      pg::in_context(scratch, [&] {
        const std::span<const Record> batch = sorter_.take_batch();
        written_ += static_cast<int64>(writer.write(batch, sorter_.continues(batch.back())));
        progress_.advance(static_cast<int64>(batch.size()));
      });
      MemoryContextReset(scratch);
    }
    MemoryContextDelete(scratch);
    audit::record({"import", kind.name, {}, {{"events", written_ - before}}});
  }

  pg::Texts kinds_;
  int64 rows_;
  bool has_causes_;
  SeqBlock seqs_;
  Sorter& sorter_;
  background::Progress& progress_;
  int64 written_ = 0;
};

}  // namespace

int64 import_from(Oid source) {
  PreventCommandIfReadOnly("journal.import");
  if (projection::is_projecting()) {
    ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("journal.import cannot run inside a write that has projections")));
  }
  // Raises 42P01 if there is no such relation.
  pg::owner_of(source);
  const char* name = pg::qualified_name(source);
  int64 written = 0;
  background::with_progress("import", name, [&](background::Progress& progress) {
    progress.begin("reading");
    Sorter sorter;
    const Contents contents = read_source(source, sorter, progress);
    sorter.sort();

    progress.begin("writing", contents.rows);
    store::Provenance provenance = store::current_provenance();
    if (!provenance.command_id) provenance.command_id = pg::new_uuid();
    store::with_provenance(provenance, [&] { written = Import(contents, sorter, progress).run(); });
    sorter.close();
    trace("imported %lld of %lld events from %s", static_cast<long long>(written),
          static_cast<long long>(contents.rows), name);
  });
  return written;
}

}  // namespace journal::importing
