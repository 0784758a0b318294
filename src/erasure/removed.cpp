#include "erasure/removed.h"

#include "pg/json.h"

namespace journal::erasure {
namespace {

constexpr size_t long_value_bytes = 6;

// Calls `visit(text, is_key)` for each key and string, and for each long number unless those are
// skipped, until it returns true.
template <class Visit>
bool any_text(Jsonb* json, Visit&& visit, bool skips_numbers = false) {
  JsonbIterator* iterator = JsonbIteratorInit(&json->root);
  JsonbValue value;
  while (const JsonbIteratorToken token = JsonbIteratorNext(&iterator, &value, false)) {
    CHECK_FOR_INTERRUPTS();
    if (token != WJB_KEY && token != WJB_VALUE && token != WJB_ELEM) continue;
    if (value.type == jbvString && visit(pg::view(value), token == WJB_KEY)) return true;
    if (value.type != jbvNumeric || skips_numbers) continue;
    const std::string_view digits = numeric_normalize(value.val.numeric);
    if (digits.size() >= long_value_bytes && visit(digits, false)) return true;
  }
  return false;
}

// Only ASCII is judged, because many other scripts put no space between words.
bool splits_word(std::string_view text, size_t at) {
  const auto is_word = [](unsigned char byte) { return !IS_HIGHBIT_SET(byte) && isalnum(byte); };
  return at > 0 && at < text.size() && is_word(text[at - 1]) && is_word(text[at]);
}

}  // namespace

void RemovedValues::add(Jsonb* before, Jsonb* after) {
  pg::Vector<std::string_view> kept;
  any_text(after, [&](std::string_view text, bool is_key) {
    if (!is_key) kept.push_back(text);
    return false;
  });
  std::ranges::sort(kept);
  any_text(before, [&](std::string_view text, bool is_key) {
    if (!is_key && !std::ranges::binary_search(kept, text)) add(text);
    return false;
  });
}

void RemovedValues::add(const RemovedValues& others) {
  for (const std::string_view value : others.values_) add(value);
}

void RemovedValues::add(std::string_view value) {
  if (value.find_first_not_of(" \t\r\n") == value.npos) return;
  if (values_.size() > 2 * sorted_) sort();
  if (std::binary_search(values_.begin(), values_.begin() + sorted_, value)) return;
  is_first_byte_[static_cast<unsigned char>(value[0])] = true;
  has_digits_ = has_digits_ || value.find_first_not_of("-.0123456789") == value.npos;
  pg::in_context(memory_, [&] { values_.push_back(pg::c_string(value)); });
}

void RemovedValues::sort() {
  if (sorted_ == values_.size()) return;
  std::ranges::sort(values_);
  sorted_ = std::unique(values_.begin(), values_.end()) - values_.begin();
  while (values_.size() > sorted_) values_.pop_back();
}

// Narrows the sorted values byte by byte, as one would walk down a trie.
bool RemovedValues::occur_at(std::string_view text, size_t start) const {
  std::span<const std::string_view> rest = values_;
  for (size_t length = 1; start + length <= text.size(); ++length) {
    const auto byte = [&](std::string_view value) {
      return value.size() < length ? -1 : static_cast<unsigned char>(value[length - 1]);
    };
    rest = pg::equal_range(rest, byte(text.substr(start)), byte);
    if (rest.empty()) return false;
    if (rest.front().size() != length) continue;
    if (length >= long_value_bytes) return true;
    if (!splits_word(text, start) && !splits_word(text, start + length)) return true;
  }
  return false;
}

bool RemovedValues::occur_in(std::string_view text) const {
  for (size_t start = 0; start < text.size(); ++start) {
    if (!is_first_byte_[static_cast<unsigned char>(text[start])]) continue;
    CHECK_FOR_INTERRUPTS();
    if (occur_at(text, start)) return true;
  }
  return false;
}

bool RemovedValues::occur_in(Jsonb* json) {
  sort();
  return any_text(
      json, [&](std::string_view text, bool /*is_key*/) { return occur_in(text); }, !has_digits_);
}

bool RemovedValues::may_occur_in_json_text(std::string_view text) {
  sort();
  // An escape can hide a value.
  return text.find('\\') != text.npos || occur_in(text);
}

}  // namespace journal::erasure
