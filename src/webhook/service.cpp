#include "webhook/service.h"

#include "catalog/cache.h"
#include "catalog/definition.h"
#include "common/error.h"
#include "pg/bytes.h"
#include "pg/json.h"
#include "pg/query.h"
#include "webhook/throttle.h"
#include "webhook/transport.h"

namespace journal::webhook {
namespace {

constexpr size_t max_bytes = 8192;

using Text = std::string_view;

bool begins_with(Text text, Text prefix) {
  return text.size() >= prefix.size() &&
         pg_strncasecmp(text.data(), prefix.data(), prefix.size()) == 0;
}

bool is_named(Text name, Text other) {
  return name.size() == other.size() && begins_with(name, other);
}

bool is_visible(char c) { return c > ' ' && c < '\x7f'; }

[[noreturn]] void refuse(Text service, const char* fault, const char* hint) {
  Error(Code::bad_definition, "%s: %s", catalog::label("service", service), fault)
      .hint("%s", hint)
      .raise();
}

void check_size(Text service, const char* what, size_t bytes) {
  if (bytes <= max_bytes) return;
  Error(Code::limit_exceeded, "%s: %s take more than %zu bytes", catalog::label("service", service),
        what, max_bytes)
      .with("limit", int64{max_bytes})
      .raise();
}

void check_url(Text service, Text url) {
  const bool is_http = begins_with(url, "http://") || begins_with(url, "https://");
  if (!is_http || !std::ranges::all_of(url, is_visible) ||
      url.substr(url.find(':')).starts_with(":///") || !client().is_valid_url(pg::c_string(url))) {
    refuse(service, "the URL is not valid",
           "Give an http or https URL in ASCII. Credentials belong in headers.");
  }
}

const char* header_line(Text service, Text name, const JsonbValue& value) {
  const auto is_token = [](char c) {
    return is_visible(c) && strchr("\"(),/:;<=>?@[\\]{}", c) == nullptr;
  };
  if (name.empty() || !std::ranges::all_of(name, is_token)) {
    refuse(service, "a header's name is not valid", "Use letters, digits and hyphens.");
  }
  for (const Text own : {"connection", "content-length", "expect", "transfer-encoding",
                         "webhook-id", "webhook-signature", "webhook-timestamp"}) {
    if (!is_named(name, own)) continue;
    refuse(service, psprintf("the header %s is the journal's to set", pg::clip(name)),
           "Leave it out.");
  }
  const auto is_control = [](char c) { return static_cast<unsigned char>(c) < ' ' || c == '\x7f'; };
  if (value.type != jbvString || std::ranges::any_of(pg::view(value), is_control) ||
      pg::view(value).find_first_not_of(' ') == Text::npos) {
    refuse(service, psprintf("the value of the header %s is not valid", pg::clip(name)),
           "Give a string that is not blank and has no line break or other control character.");
  }
  const char* line = psprintf("%s: %s", pg::c_string(name), pg::c_string(pg::view(value)));
  return pg_server_to_any(line, static_cast<int>(strlen(line)), PG_UTF8);
}

std::span<const char* const> header_lines(Text service, Jsonb* headers) {
  if (!pg::is_object(headers)) {
    refuse(service, "headers is not an object", R"(Write {"Name": "value"}.)");
  }
  pg::Vector<const char*> lines;
  pg::each_member(headers, [&](JsonbValue& name, JsonbValue& value) {
    lines.push_back(header_line(service, pg::view(name), value));
  });
  for (const Text usual : {"Content-Type: application/json", "User-Agent: journal"}) {
    const Text label = usual.substr(0, usual.find(' '));
    if (std::ranges::none_of(lines, [&](Text line) { return begins_with(line, label); })) {
      lines.push_back(usual.data());
    }
  }
  return lines;
}

constexpr const char* secret_hint =
    "Give \"whsec_\" followed by 24 to 64 random bytes in base64, or two such with a space "
    "between.";

// A secret is base64 after an optional "whsec_".
Text signing_key(Text service, Text secret) {
  constexpr Text prefix = "whsec_";
  if (secret.starts_with(prefix)) secret.remove_prefix(prefix.size());
  const pg::Bytes key = pg::from_base64(secret).value_or("");
  if (key.empty()) refuse(service, "the secret is not valid", secret_hint);
  return key;
}

pg::Texts signing_keys(Text service, Text secrets) {
  pg::Vector<Text> keys;
  for (size_t begin = 0, end = 0; end != Text::npos; begin = end + 1) {
    end = secrets.find(' ', begin);
    keys.push_back(signing_key(service, secrets.substr(begin, end - begin)));
  }
  return keys;
}

Service checked(const ServiceDefinition& given) {
  return {given.name, pg::c_string(given.url),
          given.secret ? signing_keys(given.name, *given.secret) : pg::Texts(),
          header_lines(given.name, given.headers)};
}

// The sizes are those of Standard Webhooks. A key that the service has already is let through, so
// that its definition can be repeated, and so that it can sign beside its successor.
void check_new_keys(const Service& service) {
  AcceptInvalidationMessages();
  const Service* before = find_service(service.name);
  for (const Text key : service.keys) {
    if (key.size() >= 24 && key.size() <= 64) continue;
    if (before != nullptr && std::ranges::count(before->keys, key) > 0) continue;
    refuse(service.name, psprintf("the secret has %zu bytes", key.size()), secret_hint);
  }
}

}  // namespace

void define_service(const ServiceDefinition& service, bool replace) {
  catalog::check_name("service", service.name);
  check_size(service.name, "the URL and the secret",
             service.url.size() + service.secret.value_or("").size());
  check_size(service.name, "the headers", VARSIZE(service.headers));
  check_url(service.name, service.url);
  check_new_keys(checked(service));
  const catalog::Saved saved = catalog::save(
      {.table = "services",
       .label = catalog::label("service", service.name),
       .key = {{"name", service.name}},
       .given = {{"url", service.url}, {"secret", service.secret}, {"headers", service.headers}}},
      replace);
  if (saved != catalog::Saved::unchanged) remove_throttle(service.name);
}

void drop_service(Text name, bool if_exists) {
  static pg::Query users("SELECT name FROM journal_private.effects WHERE service = $1 ORDER BY 1");
  catalog::lock_definitions("services");
  if (const pg::Rows rows = users.run({name}, pg::Sees::latest); !rows.empty()) {
    refuse(name, psprintf("%s uses it", catalog::label("effect", rows[0].get<Text>(0))),
           "Drop or replace the effect first.");
  }
  catalog::remove(
      {.table = "services", .label = catalog::label("service", name), .key = {{"name", name}}},
      if_exists);
  remove_throttle(name);
}

const Service* find_service(Text name) {
  static catalog::Cached<std::span<const Service>> cached;
  static pg::Query all("SELECT name, url, secret, headers FROM journal_private.services");
  const std::span<const Service> services = cached.get([] {
    pg::Vector<Service> loaded;
    for (const pg::Row& row : all.run({}, pg::Sees::latest)) {
      loaded.push_back(
          checked({row.get<Text>(0), row.get<Text>(1), row.maybe<Text>(2), row.get<Jsonb*>(3)}));
    }
    return std::span<const Service>(loaded);
  });
  const auto found = std::ranges::find(services, name, &Service::name);
  return found != services.end() ? &*found : nullptr;
}

}  // namespace journal::webhook
