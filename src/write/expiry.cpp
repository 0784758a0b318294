#include "write/expiry.h"

#include "background/wake.h"
#include "background/work.h"
#include "store/answers.h"

namespace journal::write {
namespace {

pg::Texts lanes() { return background::one_lane_if(store::next_answer_expiry().has_value()); }

background::Due remove_expired(std::string_view /*lane*/) {
  constexpr int batch = 1000;
  background::Due due = background::at_once;
  background::transact([&] {
    if (store::remove_expired_answers(batch) == batch) return;
    const std::optional<TimestampTz> next = store::next_answer_expiry();
    if (!next) background::review_at_commit();
    due = std::max(next.value_or(background::when_woken), background::due_in(1000));
  });
  return due;
}

}  // namespace

const background::Duty expiry_duty{.topic = "idempotency keys",
                                   .process = background::Process::supervisor,
                                   .lanes = lanes,
                                   .run = remove_expired};

}  // namespace journal::write
