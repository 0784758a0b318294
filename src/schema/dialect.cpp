// A recursive-descent reader of patterns, as ECMAScript reads them under the u flag. Like
// ECMAScript without that flag, it also takes any escaped punctuation, and a stray brace or
// bracket.
#include "schema/dialect.h"

#include "schema/refusal.h"

namespace journal::schema {
namespace {

// Counted after writing out repetitions: a{100} is 100.
constexpr size_t most_atoms = 10'000;
constexpr int most_group_depth = 100;
// PostgreSQL's limit on one {m,n}.
constexpr size_t most_repeats = 255;
constexpr size_t endless = SIZE_MAX;

constexpr pg_wchar last_code_point = 0x10FFFF;
// Marks a code point in the output, until the alphabet is known.
constexpr pg_wchar pending = 1U << 31;
// No text is ever mapped to it. It keeps brackets from being empty.
constexpr pg_wchar no_symbol = Alphabet::first_symbol - 1;

struct Run {
  pg_wchar first;
  pg_wchar last;
};
using Runs = std::span<const Run>;

constexpr auto digits = std::to_array<Run>({{'0', '9'}});
constexpr auto word = std::to_array<Run>({{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}});
constexpr auto line_ends = std::to_array<Run>({{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}});
constexpr auto spaces = std::to_array<Run>({{'\t', '\r'},
                                            {' ', ' '},
                                            {0xA0, 0xA0},
                                            {0x1680, 0x1680},
                                            {0x2000, 0x200A},
                                            {0x2028, 0x2029},
                                            {0x202F, 0x202F},
                                            {0x205F, 0x205F},
                                            {0x3000, 0x3000},
                                            {0xFEFF, 0xFEFF}});

bool among(Runs runs, pg_wchar c) {
  return std::ranges::any_of(runs, [c](Run run) { return c >= run.first && c <= run.last; });
}

struct Repeats {
  size_t least;
  size_t most;
};

class Translator {
 public:
  Translator(std::span<const pg_wchar> source, const Location* where)
      : source_(source), where_(where) {}

  Translation run() {
    cuts_.push_back(0);
    alternatives(0);
    if (!at_end()) fail("a ) without its (");
    std::ranges::sort(cuts_);
    const Alphabet alphabet{{cuts_.begin(), std::unique(cuts_.begin(), cuts_.end())}};
    for (pg_wchar& c : out_) {
      if (c & pending) c = alphabet.symbol(c & ~pending);
    }
    return {{out_.begin(), out_.end()}, alphabet};
  }

 private:
  [[noreturn]] void fail(const char* what) const { refuse(where_, psprintf("has %s", what)); }
  [[noreturn]] void unsupported(const char* what) const {
    fail(psprintf("%s, which is not supported", what));
  }
  void limit(size_t atoms) const {
    if (atoms > most_atoms) {
      refuse_past_limit(where_, "characters, with its repetitions written out", most_atoms);
    }
  }

  bool at_end() const { return at_ == source_.size(); }
  pg_wchar peek(size_t ahead = 0) const {
    return at_ + ahead < source_.size() ? source_[at_ + ahead] : 0;
  }
  pg_wchar take() {
    if (at_end()) fail("an unfinished group, class or escape");
    return source_[at_++];
  }
  bool skip(std::string_view text) {
    for (size_t i = 0; i < text.size(); ++i) {
      if (peek(i) != static_cast<pg_wchar>(text[i])) return false;
    }
    at_ += text.size();
    return true;
  }

  void emit(std::string_view text) {
    for (const char c : text) out_.push_back(c);
  }
  void open_class(bool negated) {
    emit(negated ? "[^" : "[");
    out_.push_back(no_symbol);
  }
  void emit_run(Run run) {
    cuts_.push_back(run.first);
    cuts_.push_back(run.last + 1);
    out_.push_back(run.first | pending);
    emit("-");
    out_.push_back(run.last | pending);
  }
  void emit_runs(Runs runs, bool negated) {
    pg_wchar gap = 0;
    for (const Run run : runs) {
      emit_run(negated ? Run{gap, run.first - 1} : run);
      gap = run.last + 1;
    }
    if (negated) emit_run({gap, last_code_point});
  }

  // From here to `atom`, each returns how many atoms it wrote.

  // Writes `shape`, with the class of word characters for each w.
  size_t fixed(std::string_view shape) {
    for (const char c : shape) {
      if (c != 'w') {
        out_.push_back(c);
        continue;
      }
      open_class(false);
      emit_runs(word, false);
      emit("]");
    }
    return 1;
  }

  size_t alternatives(int depth) {
    if (depth > most_group_depth) refuse_past_limit(where_, "nested groups", most_group_depth);
    size_t atoms = 0;
    while (!at_end() && peek() != ')') {
      atoms += term(depth);
      limit(atoms);
    }
    return std::max<size_t>(atoms, 1);
  }

  size_t term(int depth) {
    for (const std::string_view same : {"|", "^", "$"}) {
      if (skip(same)) return fixed(same);
    }
    if (skip("\\b")) return fixed("(?:(?<=w)(?!w)|(?<!w)(?=w))");
    if (skip("\\B")) return fixed("(?:(?<=w)(?=w)|(?<!w)(?!w))");
    for (const std::string_view look : {"(?=", "(?!", "(?<=", "(?<!"}) {
      if (skip(look)) return group(look, depth);
    }
    const size_t start = out_.size();
    const size_t atoms = atom(depth);
    const std::optional<Repeats> repeats = quantifier();
    if (!repeats) return atoms;
    skip("?");  // Laziness does not change whether there is a match.
    const size_t copies = repeats->most == endless ? repeats->least : repeats->most;
    const size_t total = atoms * std::max<size_t>(copies, 1);
    limit(total);
    repeat(start, *repeats);
    return total;
  }

  size_t group(std::string_view opening, int depth) {
    emit(opening);
    const size_t atoms = alternatives(depth + 1);
    out_.push_back(take());
    return atoms;
  }

  size_t atom(int depth) {
    if (quantifier()) fail("a quantifier with nothing to repeat");
    if (skip("(?<") || skip("(?P<")) {
      while (take() != '>') continue;
      return group("(?:", depth);
    }
    if (skip("(?:")) return group("(?:", depth);
    if (skip("(?")) unsupported("a flag or an unknown kind of group");
    if (skip("(")) return group("(?:", depth);

    if (skip("[")) {
      open_class(skip("^"));
      while (!skip("]")) class_member();
    } else {
      open_class(false);
      if (skip(".")) {
        emit_runs(line_ends, true);
      } else if (const std::optional<pg_wchar> c = character()) {
        emit_run({*c, *c});
      }
    }
    emit("]");
    return 1;
  }

  void class_member() {
    if (peek() == '[' && peek(1) == ':') {
      size_t end = 2;
      while (among(word, peek(end))) ++end;
      if (end > 2 && peek(end) == ':' && peek(end + 1) == ']') unsupported("a POSIX class");
    }
    const std::optional<pg_wchar> first = character();
    std::optional<pg_wchar> last = first;
    if (peek(1) != ']' && skip("-")) {
      last = character();
    } else if (!first) {
      return;
    }

    if (first && last) {
      if (*first > *last) fail("a range that runs backwards");
      return emit_run({*first, *last});
    }
    // Beside a class such as \w, a hyphen is only a hyphen.
    for (const std::optional<pg_wchar> c : {first, last, std::optional<pg_wchar>('-')}) {
      if (c) emit_run({*c, *c});
    }
  }

  // Reads one character, or reads a class such as \d, writes it and returns nothing.
  std::optional<pg_wchar> character() {
    if (!skip("\\")) return take();
    const pg_wchar c = take();
    switch (c) {
      case 'd':
      case 'D': emit_runs(digits, c == 'D'); return std::nullopt;
      case 'w':
      case 'W': emit_runs(word, c == 'W'); return std::nullopt;
      case 's':
      case 'S': emit_runs(spaces, c == 'S'); return std::nullopt;
      case 'b': return '\b';
      case 'f': return '\f';
      case 'n': return '\n';
      case 'r': return '\r';
      case 't': return '\t';
      case 'v': return '\v';
      case 'x': return hexadecimal(2);
      case 'u': return unicode_escape();
      case 'p':
      case 'P': unsupported("a Unicode property (\\p)");
      default: break;
    }
    if (c == '0' && !among(digits, peek())) return 0;
    if (c == 'c' && (peek() | 0x20) >= 'a' && (peek() | 0x20) <= 'z') return take() % 32;
    if (c == 'k' || among(digits, c)) unsupported("a backreference");
    if (c != '_' && among(word, c)) unsupported(psprintf("the escape \\%c", static_cast<char>(c)));
    return c;
  }

  pg_wchar hexadecimal(int length) {
    pg_wchar value = 0;
    for (; length > 0; --length) {
      const pg_wchar c = take();
      const bool is_letter = (c | 0x20) >= 'a' && (c | 0x20) <= 'f';
      if (!is_letter && !among(digits, c)) fail("a malformed hexadecimal escape");
      value = value * 16 + (is_letter ? (c | 0x20) - 'a' + 10 : c - '0');
    }
    return value;
  }

  pg_wchar unicode_escape() {
    if (skip("{")) {
      pg_wchar value = 0;
      do {
        value = value * 16 + hexadecimal(1);
        if (value > last_code_point) fail("an escape beyond Unicode");
      } while (!skip("}"));
      return value;
    }
    const pg_wchar first = hexadecimal(4);
    const size_t after = at_;
    if (is_utf16_surrogate_first(first) && peek(2) != '{' && skip("\\u")) {
      const pg_wchar second = hexadecimal(4);
      if (is_utf16_surrogate_second(second)) return surrogate_pair_to_codepoint(first, second);
    }
    at_ = after;
    return first;
  }

  std::optional<size_t> count() {
    if (!among(digits, peek())) return std::nullopt;
    size_t value = 0;
    while (among(digits, peek())) value = std::min(value * 10 + (take() - '0'), most_atoms + 1);
    return value;
  }

  std::optional<Repeats> quantifier() {
    if (skip("*")) return Repeats{0, endless};
    if (skip("+")) return Repeats{1, endless};
    if (skip("?")) return Repeats{0, 1};
    const size_t start = at_;
    if (!skip("{")) return std::nullopt;
    const std::optional<size_t> least = count();
    const std::optional<size_t> most = skip(",") ? count() : least;
    if ((!least && !most) || !skip("}")) {
      at_ = start;
      return std::nullopt;
    }
    // Python reads this as a quantifier and ECMAScript as text.
    if (!least) unsupported("{,n}");
    if (most && *most < *least) fail("a quantifier that runs backwards");
    return Repeats{*least, most.value_or(endless)};
  }

  // Repeats what was written from `start` on. Counts that PostgreSQL does not take are made of
  // blocks, which also keeps few of the automaton's states in play at a time.
  void repeat(size_t start, Repeats repeats) {
    const auto [least, most] = repeats;
    if (most == endless && least <= most_repeats) return emit(psprintf("{%zu,}", least));
    if (most <= most_repeats) return emit(psprintf("{%zu,%zu}", least, most));

    pg::Vector<pg_wchar> repeated;
    for (size_t i = start; i < out_.size(); ++i) repeated.push_back(out_[i]);
    const auto again = [&](const char* before, const char* after) {
      emit(before);
      for (const pg_wchar c : repeated) out_.push_back(c);
      emit(after);
    };
    constexpr size_t block = 40;
    static_assert(most_atoms / block <= most_repeats);
    emit(psprintf("{%zu}", least % block));
    again("(?:", psprintf("{%zu}){%zu}", block, least / block));
    if (most == endless) return again("", "*");
    size_t optional = most - least;
    if (optional >= 2 * block) {
      const size_t blocks = optional / block - 1;
      again("(?:", psprintf("{%zu}){0,%zu}", block, blocks));
      optional -= blocks * block;
    }
    again("", psprintf("{0,%zu}", optional));
  }

  std::span<const pg_wchar> source_;
  const Location* where_;
  size_t at_ = 0;
  pg::Vector<pg_wchar> out_;
  pg::Vector<pg_wchar> cuts_;
};

}  // namespace

std::span<pg_wchar> code_points(std::string_view text) {
  char* utf8 = pg_server_to_any(text.data(), static_cast<int>(text.size()), PG_UTF8);
  const bool converted = utf8 != text.data();
  const size_t bytes = converted ? strlen(utf8) : text.size();
  const std::span<pg_wchar> points = pg::make_array<pg_wchar>(bytes + 1);
  const int count =
      pg_encoding_mb2wchar_with_len(PG_UTF8, utf8, points.data(), static_cast<int>(bytes));
  if (converted) pfree(utf8);
  return points.first(count);
}

Translation translate(std::string_view source, const Location* where) {
  constexpr size_t most_bytes = 20'000;
  if (source.size() > most_bytes) refuse_past_limit(where, "bytes", most_bytes);
  return Translator(code_points(source), where).run();
}

}  // namespace journal::schema
