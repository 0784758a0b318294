#include "archive/retention.h"

#include "archive/trim.h"
#include "background/wake.h"
#include "background/work.h"
#include "catalog/definition.h"
#include "catalog/definition_rows.h"
#include "common/error.h"
#include "pg/role.h"

namespace journal::archive {
namespace {

constexpr const char* topic = "retention";

TimestampTz time_ago(const Interval* age) {
  return DatumGetTimestampTz(DirectFunctionCall2(
      timestamptz_mi_interval, TimestampTzGetDatum(GetCurrentTransactionStartTimestamp()),
      PointerGetDatum(age)));
}

pg::Texts tasks() {
  const std::span<pg::Row> rows = catalog::definition_rows({"retentions", {"kind"}});
  const auto kinds = pg::make_array<std::string_view>(rows.size());
  std::ranges::transform(rows, kinds.begin(),
                         [](const pg::Row& row) { return row.get<std::string_view>(0); });
  return kinds;
}

// Returns whether the pass is over. Other tasks get their turn after a second, and the next pass
// starts at the oldest event that is left.
template <class Pass>
bool run_for_a_while(std::string_view kind, Pass& pass) {
  const background::Due deadline = background::due_in(1000);
  MemoryContext scratch = pg::make_context("journal retention");
  bool goes_on = true;
  for (; goes_on && GetCurrentTimestamp() < deadline; MemoryContextReset(scratch)) {
    pg::in_context(scratch, [&] {
      background::transact([&] {
        catalog::with_kind(lock_for_archiving(kind),
                           [&](catalog::Kind& locked) { goes_on = pass.run_batch(locked); });
      });
    });
  }
  return !goes_on;
}

background::Due run(std::string_view kind) {
  std::optional<TimestampTz> archive_before;
  std::optional<TimestampTz> trim_before;
  background::transact([&] {
    for (const pg::Row& row :
         catalog::definition_rows({"retentions", {"kind", "archive_after", "trim_after"}, kind})) {
      if (const Interval* age = row.maybe<Interval*>(1)) archive_before = time_ago(age);
      if (const Interval* age = row.maybe<Interval*>(2)) trim_before = time_ago(age);
    }
  });
  if (!archive_before && !trim_before) return background::when_woken;
  // Trimming archives first, so one move serves both.
  const TimestampTz before = std::max(archive_before, trim_before).value_or(DT_NOBEGIN);
  Move move{.before = before, .gives_up = true};
  bool is_over = run_for_a_while(kind, move);
  if (trim_before && move.has_begun) {
    Trim trim{.move = {.before = *trim_before, .gives_up = true}, .has_moved_all = true};
    is_over &= run_for_a_while(kind, trim);
  }
  const int64 tenth_of_age_ms = (GetCurrentTimestamp() - before) / 1000 / 10;
  return is_over ? background::due_in(std::clamp<int64>(tenth_of_age_ms, 200, 60'000))
                 : background::at_once;
}

}  // namespace

void define_retention(const Retention& retention, bool replace) {
  const auto refuse = [&](const char* fault) {
    Error(Code::bad_definition, "%s", fault)
        .about(retention.kind)
        .hint("Pass an age such as '90 days' as archive_after, trim_after or both.")
        .raise();
  };
  if (!lock_for_archiving(retention.kind).is_defined) catalog::refuse_unknown_kind(retention.kind);
  if (retention.archive_after == nullptr && retention.trim_after == nullptr) {
    refuse("the retention would do nothing");
  }
  for (const Interval* age : {retention.archive_after, retention.trim_after}) {
    if (age == nullptr) continue;
    const TimestampTz before = time_ago(age);
    if (before > GetCurrentTransactionStartTimestamp() || TIMESTAMP_NOT_FINITE(before)) {
      refuse("an age may be neither negative nor infinite");
    }
  }
  catalog::save(
      {.table = "retentions",
       .label = "the retention",
       .kind = retention.kind,
       .key = {{"kind", retention.kind}},
       .given = {{"archive_after", retention.archive_after}, {"trim_after", retention.trim_after}}},
      replace);
  background::wake_at_commit(background::task_id(topic, retention.kind));
}

void drop_retention(std::string_view name, bool if_exists) {
  if (const catalog::Kind* kind = catalog::find_kind(name, catalog::Intent::write)) {
    pg::require_ownership(kind->governing().oid);
  }
  catalog::remove(
      {.table = "retentions", .label = "retention", .kind = name, .key = {{"kind", name}}},
      if_exists);
}

// A restored copy loses no event until it is activated.
background::Duty retention_duty() {
  return {.topic = topic,
          .process = background::Process::runner,
          .tasks = tasks,
          .run = run,
          .needs_activation = true};
}

}  // namespace journal::archive
