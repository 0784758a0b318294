#include "schema/uri.h"

#include "pg/text.h"

namespace journal::schema {
namespace {

// Each part keeps its punctuation, so that joining them gives the URI back.
struct Uri {
  std::string_view scheme;
  std::string_view authority;
  std::string_view path;
  std::string_view query;
};

Uri split(std::string_view text) {
  const auto take = [&](size_t length) {
    const std::string_view part = text.substr(0, length);
    text.remove_prefix(part.size());
    return part;
  };
  const size_t stop = text.find_first_of(":/?");
  const bool has_scheme = stop != std::string_view::npos && text[stop] == ':';
  Uri uri;
  uri.scheme = take(has_scheme ? stop + 1 : 0);
  uri.authority = take(text.starts_with("//") ? text.find_first_of("/?", 2) : 0);
  uri.path = take(text.find('?'));
  uri.query = text;
  return uri;
}

void append(StringInfo out, std::string_view text) {
  appendBinaryStringInfo(out, text.data(), static_cast<int>(text.size()));
}

// Appends a path without its . and .. segments.
void append_path(StringInfo out, std::string_view path) {
  const int root = out->len;
  while (!path.empty()) {
    const std::string_view segment = path.substr(0, path.find('/', 1));
    path.remove_prefix(segment.size());
    if (segment == "/..") {
      while (out->len > root && out->data[--out->len] != '/') continue;
    }
    if (segment != "/." && segment != "/..") {
      append(out, segment);
    } else if (path.empty()) {
      append(out, "/");
    }
  }
}

}  // namespace

std::string_view resolve_uri(std::string_view base, std::string_view reference) {
  if (reference.empty()) return base;
  const Uri from = split(base);
  Uri to = split(reference);
  if (to.scheme.empty()) {
    to.scheme = from.scheme;
    if (to.authority.empty()) {
      to.authority = from.authority;
      if (to.path.empty()) {
        to.path = from.path;
      } else if (!to.path.starts_with('/')) {
        const std::string_view directory = from.path.substr(0, from.path.rfind('/') + 1);
        to.path = psprintf("%s%s", from.path.empty() ? "/" : pg::c_string(directory),
                           pg::c_string(to.path));
      }
    }
  }
  StringInfo out = makeStringInfo();
  append(out, to.scheme);
  append(out, to.authority);
  append_path(out, to.path);
  append(out, to.query);
  return {out->data, static_cast<size_t>(out->len)};
}

std::optional<std::string_view> decode_fragment(std::string_view fragment) {
  if (fragment.find('%') == std::string_view::npos) return fragment;
  // The escapes stand for bytes of UTF-8.
  char* text = pg::c_string(fragment);
  text = pg_server_to_any(text, static_cast<int>(fragment.size()), PG_UTF8);
  int length = 0;
  for (const char* in = text; *in != '\0'; ++in) {
    auto byte = static_cast<uint8_t>(*in);
    if (byte == '%') {
      if (in[1] == '\0' || std::from_chars(in + 1, in + 3, byte, 16).ptr != in + 3) return {};
      in += 2;
    }
    text[length++] = static_cast<char>(byte);
  }
  text[length] = '\0';
  if (!pg_verify_mbstr(PG_UTF8, text, length, true)) return {};
  return pg_any_to_server(text, length, PG_UTF8);
}

}  // namespace journal::schema
