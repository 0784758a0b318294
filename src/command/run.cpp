#include "command/run.h"

#include "catalog/meta.h"
#include "command/definition.h"
#include "common/error.h"
#include "common/limits.h"
#include "common/settings.h"
#include "erasure/overlap.h"
#include "idempotency/answers.h"
#include "idempotency/readable.h"
#include "pg/json.h"
#include "pg/transaction.h"
#include "pg/uuid.h"
#include "store/provenance.h"
#include "write/drafts.h"
#include "write/stamp.h"

extern "C" {
#include <common/pg_prng.h>
#include <storage/latch.h>
#include <utils/wait_event.h>
}

namespace journal::command {
namespace {

pg::CallStack<Command> running;

void check_input(const Command& command, Jsonb* input) {
  if (command.schema == nullptr) return;
  if (const auto violation = schema::check(*command.schema, input)) {
    write::violation_error(psprintf("input of \"%s\"", pg::clip(command.name)), *violation)
        .with("command", command.name)
        .raise();
  }
}

store::Provenance provenance_under_current(Jsonb* meta) {
  store::Provenance provenance = store::current_provenance();
  if (!provenance.correlation_id) provenance.correlation_id = provenance.command_id;
  provenance.command_id = pg::new_uuid();
  provenance.meta = meta;
  return provenance;
}

Jsonb* call(Command& command, Jsonb* input, const store::Provenance& provenance) {
  NullableDatum result{};
  store::with_provenance(provenance, [&] {
    running.run(command, [&] {
      pg::as_new_statement([&] { result = command.handler.call({JsonbPGetDatum(input)}); });
    });
  });
  return pg::maybe_from_datum<Jsonb*>(result.value, result.isnull);
}

// A random wait below a bound that doubles from 2 ms to 128 ms, so that rivals spread out.
void back_off(int retry) {
  const auto bound = uint64{1} << std::min(retry, 7);
  const auto milliseconds =
      static_cast<long>(pg_prng_uint64_range(&pg_global_prng_state, 1, bound));
  WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds,
            PG_WAIT_EXTENSION);
  ResetLatch(MyLatch);
  CHECK_FOR_INTERRUPTS();
}

Jsonb* execute(Command& command, const Request& request) {
  check_input(command, request.input);
  const store::Provenance provenance = provenance_under_current(write::checked_meta(request.meta));
  if (tracing) trace("running command %s", pg::clip(command.name));

  for (int retry = 1; retry <= command.retries; ++retry) {
    Jsonb* result = nullptr;
    ErrorData* error = pg::attempt([&] { result = call(command, request.input, provenance); });
    if (error == nullptr) return result;
    if (error->sqlerrcode != sqlstate(Code::conflict)) pg::raise_again(error);
    trace("retry %d of command %s after %s", retry, pg::clip(command.name), error->message);
    back_off(retry);
  }
  return call(command, request.input, provenance);
}

// The stamp counts, because it may be all that tells two tenants of one role apart.
pg_uuid_t digest_of(const idempotency::AnswerKey& key, const Request& request) {
  Jsonb* meta = write::stamped(store::meta_over_current(request.meta));
  if (const pg::Texts fields = catalog::meta_definition().per_attempt; !fields.empty()) {
    meta = DatumGetJsonbP(
        DirectFunctionCall2(jsonb_delete_array, JsonbPGetDatum(meta), pg::Value(fields).datum));
  }
  return key.start_request().add(request.input).add(meta).finish();
}

Jsonb* answer_again(const Command& command, const idempotency::Answer& answer,
                    const pg_uuid_t& digest) {
  // First, or a mismatch would let another tenant test guesses at the input.
  idempotency::require_readable(answer.readable.value_or(pg::Texts{}), command.name);
  if (!answer.answers(digest)) {
    Error(Code::idempotency_mismatch, "the key was used to run \"%s\" with other input or meta",
          pg::clip(command.name))
        .with("command", command.name)
        .raise();
  }
  std::ranges::for_each(answer.histories.value_or(pg::Texts{}), idempotency::note_source);
  trace("command %s has already run with this key", pg::clip(command.name));
  return answer.erased ? pg::parse_json(R"({"erased": true})") : answer.content;
}

Jsonb* execute_once(Command& command, const Request& request, std::string_view key_text) {
  PreventCommandIfReadOnly("a command with an idempotency key");
  PreventCommandIfParallelMode("a command with an idempotency key");
  const auto key = idempotency::AnswerKey::of_command(command.name, key_text);
  const pg_uuid_t digest = digest_of(key, request);
  if (const auto first = idempotency::find_or_claim(key))
    return answer_again(command, *first, digest);

  const erasure::Overlap overlap;
  idempotency::Sources sources;
  Jsonb* result = nullptr;
  idempotency::sources.run(sources, [&] { result = execute(command, request); });
  const pg::Texts histories = sources.histories();
  idempotency::save_answer(key, {.request = digest,
                                 .content = result,
                                 .histories = histories,
                                 .readable = idempotency::readable_among(histories),
                                 .seqs = sources.written_seqs()});
  if (result != nullptr && overlap.has_removed_value_in(result)) idempotency::erase_answer(key);
  return result;
}

}  // namespace

Jsonb* run(const Request& request) {
  Command& command = find_command(request.command);
  // Before anything else is told: what the input lacks, or a stored answer.
  command.handler.require_execute();
  if (running.depth() >= limits::command_depth) {
    Error(Code::limit_exceeded, "commands are nested more than %d deep", limits::command_depth)
        .with("command", command.name)
        .with("limit", int64{limits::command_depth})
        .hint("Look for commands that run each other in a circle.")
        .raise();
  }
  limits::check_json("input", request.input, limits::data_bytes);
  return request.idempotency_key ? execute_once(command, request, *request.idempotency_key)
                                 : execute(command, request);
}

}  // namespace journal::command
