// The URIs of $id and $ref. They only name parts of one schema: nothing is ever fetched.
#pragma once

#include "pg/postgres.h"

namespace journal::schema {

// The base of a schema that has no $id.
constexpr std::string_view default_base = "schema:/";

// `reference`, which has no fragment, made absolute as RFC 3986 says.
std::string_view resolve_uri(std::string_view base, std::string_view reference);

// A fragment with its %-escapes read, in the database's encoding.
std::optional<std::string_view> decode_fragment(std::string_view fragment);

}  // namespace journal::schema
