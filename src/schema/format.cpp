// Dates and times follow RFC 3339, uuids RFC 4122 and email addresses RFC 5321.
#include "schema/format.h"

#include <arpa/inet.h>

extern "C" {
#include <utils/datetime.h>
}

namespace journal::schema {
namespace {

constexpr uint8_t digit = 1, hex = 2, alphanumeric = 4, atom = 8;

constexpr auto classes = [] {
  std::array<uint8_t, 256> table{};
  for (int c = '0'; c <= '9'; ++c) table[c] = digit | hex | alphanumeric | atom;
  for (int c = 'a'; c <= 'z'; ++c) {
    table[c] = table[c - 'a' + 'A'] = alphanumeric | atom | (c <= 'f' ? hex : 0);
  }
  for (const char c : std::string_view("!#$%&'*+-/=?^_`{|}~")) table[c] = atom;
  return table;
}();

bool is(uint8_t wanted, char letter) { return classes[static_cast<uint8_t>(letter)] & wanted; }

// The two digits at `at`, or a number that is too large for any field.
int two_digits(std::string_view text, size_t at) {
  if (!is(digit, text[at]) || !is(digit, text[at + 1])) return 100;
  return (text[at] - '0') * 10 + (text[at + 1] - '0');
}

bool is_uuid(std::string_view text) {
  if (text.size() != 36) return false;
  uint8_t common = hex;
#pragma GCC unroll 36
  for (size_t i = 0; i < 36; ++i) {
    if (i != 8 && i != 13 && i != 18 && i != 23) common &= classes[static_cast<uint8_t>(text[i])];
  }
  return common != 0 && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-';
}

bool is_date(std::string_view text) {
  if (text.size() != 10 || text[4] != '-' || text[7] != '-') return false;
  const int century = two_digits(text, 0);
  const int year = two_digits(text, 2);
  const int month = two_digits(text, 5);
  const int day = two_digits(text, 8);
  if (century > 99 || year > 99 || month < 1 || month > MONTHS_PER_YEAR) return false;
  return day >= 1 && day <= day_tab[isleap(century * 100 + year)][month - 1];
}

// "23:59" as minutes since midnight.
std::optional<int> minutes(std::string_view text) {
  const int hour = two_digits(text, 0);
  const int minute = two_digits(text, 3);
  if (text[2] != ':' || hour >= HOURS_PER_DAY || minute >= MINS_PER_HOUR) return std::nullopt;
  return hour * MINS_PER_HOUR + minute;
}

std::optional<int> zone_offset(std::string_view text) {
  if (text == "Z" || text == "z") return 0;
  if (text.size() != 6 || (text[0] != '+' && text[0] != '-')) return std::nullopt;
  const std::optional<int> offset = minutes(text.substr(1));
  return offset && text[0] == '-' ? -*offset : offset;
}

bool is_time(std::string_view text) {
  if (text.size() < 9 || text[5] != ':') return false;
  size_t end = 8;
  if (text[end] == '.') {
    ++end;
    while (end < text.size() && is(digit, text[end])) ++end;
    if (end == 9) return false;
  }
  const std::optional<int> local = minutes(text);
  const std::optional<int> offset = zone_offset(text.substr(end));
  if (!local || !offset) return false;
  // A leap second ends the day in UTC.
  const int second = two_digits(text, 6);
  return second < 60 ||
         (second == 60 && (*local - *offset + 1) % (HOURS_PER_DAY * MINS_PER_HOUR) == 0);
}

bool is_date_time(std::string_view text) {
  return text.size() > 11 && (text[10] == 'T' || text[10] == 't') && is_date(text.substr(0, 10)) &&
         is_time(text.substr(11));
}

template <class Accept>
bool all_dotted_parts(std::string_view text, Accept accept) {
  for (;;) {
    const size_t dot = text.find('.');
    const std::string_view part = text.substr(0, dot);
    if (part.empty() || !accept(part)) return false;
    if (dot == std::string_view::npos) return true;
    text.remove_prefix(dot + 1);
  }
}

bool is_local_part(std::string_view text) {
  if (text.size() < 2 || text.front() != '"' || text.back() != '"') {
    return all_dotted_parts(text, [](std::string_view part) {
      return std::ranges::all_of(part, [](char letter) { return is(atom, letter); });
    });
  }
  bool escaped = false;
  for (const char letter : text.substr(1, text.size() - 2)) {
    if (letter < ' ' || letter > '~' || (letter == '"' && !escaped)) return false;
    escaped = !escaped && letter == '\\';
  }
  return !escaped;
}

bool is_address_literal(std::string_view text) {
  constexpr std::string_view tag = "IPv6:";
  const bool is_v6 = text.starts_with(tag);
  if (is_v6) text.remove_prefix(tag.size());
  std::array<char, INET6_ADDRSTRLEN> terminated{};
  if (text.size() >= terminated.size()) return false;
  text.copy(terminated.data(), text.size());
  in6_addr address{};
  return inet_pton(is_v6 ? AF_INET6 : AF_INET, terminated.data(), &address) == 1;
}

bool is_domain(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) {
    return is_address_literal(text.substr(1, text.size() - 2));
  }
  return all_dotted_parts(text, [](std::string_view label) {
    return label.front() != '-' && label.back() != '-' &&
           std::ranges::all_of(label, [](char c) { return c == '-' || is(alphanumeric, c); });
  });
}

bool is_email(std::string_view text) {
  const size_t at = text.rfind('@');
  return at != std::string_view::npos && is_local_part(text.substr(0, at)) &&
         is_domain(text.substr(at + 1));
}

constexpr auto formats = std::to_array<Format>({
    {"uuid", is_uuid, "a uuid"},
    {"date-time", is_date_time, "a date and time with an offset, like 2030-01-31T12:00:00Z"},
    {"date", is_date, "a date, like 2030-01-31"},
    {"time", is_time, "a time with an offset, like 12:00:00Z"},
    {"email", is_email, "an email address"},
});

}  // namespace

const Format* find_format(std::string_view name) {
  const auto* found = std::ranges::find(formats, name, &Format::name);
  return found == formats.end() ? nullptr : found;
}

}  // namespace journal::schema
