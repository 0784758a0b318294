#include "seal/checkpoint.h"

#include "common/error.h"
#include "seal/definition.h"

namespace journal::seal {
namespace {

[[noreturn]] void refuse(const char* fault) {
  Error(Code::invalid_data, "the checkpoint %s", fault)
      .with("argument", "checkpoint")
      .hint("Pass the three lines that journal.seal() returned in this database.")
      .raise();
}

std::string_view take_line(std::string_view& text) {
  std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (line.empty()) refuse("needs a line each for the origin, the size and the root");
  return line;
}

}  // namespace

Checkpoint Checkpoint::parse(std::string_view text) {
  const std::string_view ours = origin();
  const std::string_view theirs = take_line(text);
  const std::string_view size = take_line(text);
  const std::string_view root = take_line(text);
  Checkpoint checkpoint{};
  std::from_chars(size.begin(), size.end(), checkpoint.size);
  if (checkpoint.size < 0 || size != psprintf(INT64_FORMAT, checkpoint.size)) {
    refuse(psprintf("has the size \"%s\", which is no number", pg::clip(size)));
  }
  checkpoint.root = ByteReader(pg::from_base64(root).value_or("")).object<Hash>();
  if (root != pg::to_base64(bytes_of(checkpoint.root))) {
    refuse(psprintf("has the root \"%s\", which is not 32 bytes in base64", pg::clip(root)));
  }
  if (theirs != ours) {
    refuse(psprintf("is of the origin \"%s\", not \"%s\"", pg::clip(theirs), pg::clip(ours)));
  }
  return checkpoint;
}

const char* Checkpoint::text() const {
  return psprintf("%s\n" INT64_FORMAT "\n%s\n", pg::c_string(origin()), size,
                  pg::to_base64(bytes_of(root)).data());
}

}  // namespace journal::seal
