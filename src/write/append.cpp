#include "write/append.h"

#include "common/error.h"
#include "common/limits.h"
#include "fold/row_json.h"
#include "idempotency/keyed_write.h"
#include "idempotency/sources.h"
#include "pg/json.h"
#include "pg/transaction.h"
#include "write/decide.h"
#include "write/drafts.h"

namespace journal::write {
namespace {

using catalog::Kind;
using history::History;
using store::Event;

class Append {
 public:
  Append(Kind& kind, const Request& request, const history::Access& access)
      : kind_(kind),
        request_(request),
        access_(access),
        change_{
            idempotency::parse_and_note(kind, request.entity_id), {}, request.expected_version} {}

  Written run() {
    if (request_.drafts.empty()) {
      pg::as_new_statement(
          [&] { change_.history.emplace(history::read_history(kind_, change_.id, access_)); });
      return answer();
    }
    if (!request_.idempotency_key) return write(checked_drafts());

    // The key comes before the checks: a write that was taken stays taken when a schema changes.
    const History& history =
        change_.history.emplace(history::lock_history(kind_, change_.id, access_));
    const auto add_events = [&](pg::Digest& digest) {
      for (const Draft& draft : request_.drafts) {
        limits::check_json("data", draft.data, limits::data_bytes);
        digest.add(draft.type).add(draft.data);
      }
    };
    const idempotency::KeyedWrite keyed(*request_.idempotency_key, add_events, history, access_);
    if (const auto first = keyed.first_answer(request_.wants_answer)) return *first;
    const Written written = write(checked_drafts());
    keyed.remember(*change_.history);
    return written;
  }

 private:
  std::span<const Draft> checked_drafts() const {
    const auto drafts = pg::make_array<Draft>(request_.drafts.size());
    for (size_t i = 0; i < drafts.size(); ++i) {
      CHECK_FOR_INTERRUPTS();
      check_draft(kind_, change_.id, drafts[i] = request_.drafts[i], i);
    }
    Jsonb* meta = checked_meta(request_.meta);
    for (Draft& draft : drafts) draft.meta = meta;
    return drafts;
  }

  Written write(std::span<const Draft> drafts) {
    Commit commit(kind_, access_, Source::append);
    MemoryContext scratch = nullptr;
    change_.condition = request_.condition;
    for (;;) {
      change_.drafts = drafts.first(count_decidable(kind_, drafts));
      drafts = drafts.subspan(change_.drafts.size());
      change_.later_drafts = scratch == nullptr ? drafts : std::span<const Draft>{};
      if (drafts.empty()) break;
      if (scratch == nullptr) scratch = pg::make_context("journal batch");
      note(pg::in_context(scratch, [&] { return commit.run({&change_, 1}); }));
      MemoryContextReset(scratch);
      change_.expected_version.reset();
      change_.condition = nullptr;
      change_.history.reset();
    }
    note(commit.run({&change_, 1}));
    return answer();
  }

  void note(std::span<const Event> events) {
    for (size_t i = 0; request_.wants_answer && i < events.size(); ++i) {
      CHECK_FOR_INTERRUPTS();
      events_.push_back(events[i].json());
    }
  }

  Written answer() const {
    const History& history = *change_.history;
    Written written{history.version()};
    if (!request_.wants_answer) return written;
    // As with INSERT ... RETURNING, a policy may accept a row that another one hides.
    if (history.row && access_.row_security_active()) {
      pg::as_new_statement([&] {
        if (!access_.shows_row(history.id)) history::deny_by_policy(kind_);
      });
    }
    pg::JsonBuilder json;
    json.object().member("version", written.version);
    json.member("row", history.row ? fold::row_json(kind_, *history.row) : nullptr);
    json.key("events").array();
    for (const Jsonb* event : events_) json.value(event);
    written.answer = json.end_array().end_object().finish();
    return written;
  }

  Kind& kind_;
  const Request& request_;
  const history::Access& access_;
  Change change_;
  pg::Vector<Jsonb*> events_;
};

Written append_to(Kind& kind, const Request& request) {
  const history::Access access(kind);
  access.require_any(kind.is_entity ? history::any_write : ACL_INSERT);
  if (request.wants_answer && kind.is_entity) access.require_any(ACL_SELECT);
  if (kind.is_entity) kind.require_table();
  return Append(kind, request, access).run();
}

}  // namespace

Written append(const Request& request) {
  if (request.expected_version.value_or(0) < 0) {
    Error(Code::invalid_data, "expected_version is negative")
        .about(request.kind)
        .hint("Pass NULL for any version, or 0 for a new history.")
        .raise();
  }
  check_stack_depth();
  Written written{};
  catalog::with_kind(request.kind, catalog::Intent::write,
                     [&](Kind& kind) { written = append_to(kind, request); });
  return written;
}

}  // namespace journal::write
