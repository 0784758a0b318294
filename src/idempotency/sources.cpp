#include "idempotency/sources.h"

namespace journal::idempotency {

std::string_view joined(std::initializer_list<std::string_view> parts) {
  size_t size = 0;
  for (const std::string_view part : parts) size += part.size();
  char* text = static_cast<char*>(palloc(size));
  char* end = text;
  for (const std::string_view part : parts) end = std::copy(part.begin(), part.end(), end);
  return {text, size};
}

std::string_view history_name(std::string_view kind, std::string_view entity_id) {
  std::array<char, MAXINT8LEN> digits;
  const char* end = std::to_chars(digits.begin(), digits.end(), kind.size()).ptr;
  return joined({{digits.data(), end}, ":", kind, entity_id});
}

std::pair<std::string_view, std::string_view> split_history_name(std::string_view name) {
  size_t kind_size = 0;
  std::from_chars(name.data(), name.data() + name.size(), kind_size);
  name.remove_prefix(name.find(':') + 1);
  return {name.substr(0, kind_size), name.substr(std::min(kind_size, name.size()))};
}

void Sources::add(std::string_view history) {
  if (!histories_.empty() && histories_.back() == history) return;
  pg::in_context(memory_, [&] { histories_.push_back(pg::c_string(history)); });
}

pg::Texts Sources::histories() {
  std::ranges::sort(histories_);
  return {histories_.begin(), std::unique(histories_.begin(), histories_.end())};
}

void Sources::add_written(int64 seq) {
  pg::in_context(memory_, [&] { written_.push_back({seq, GetCurrentTransactionId()}); });
}

pg::Value Sources::written_seqs() const {
  pg::Vector<Datum> seqs;
  for (const auto& [seq, writer] : written_) {
    if (TransactionIdIsCurrentTransactionId(writer)) seqs.push_back(Int64GetDatum(seq));
  }
  if (seqs.empty()) return {};
  return {INT8ARRAYOID,
          PointerGetDatum(construct_array(seqs.data(), static_cast<int>(seqs.size()), INT8OID,
                                          sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE))};
}

void note_written(std::span<const store::Event> events, bool are_plain_writes) {
  sources.each([&](Sources& command) {
    for (const store::Event& event : events) {
      command.add_written(event.seq());
      if (are_plain_writes) command.add(history_name(event.kind(), event.entity_id()));
    }
  });
}

void note_source(std::string_view history) {
  sources.each([&](Sources& command) { command.add(history); });
}

catalog::EntityId parse_and_note(const catalog::Kind& kind, pg::Value entity_id) {
  const catalog::EntityId id = kind.key.parse(entity_id);
  if (sources.innermost() != nullptr) note_source(history_name(kind.name, id.text));
  return id;
}

}  // namespace journal::idempotency
