// The settings under which a value has the same text in every session: UTC, ISO dates, and
// PostgreSQL's defaults for the rest.
#pragma once

#include "pg/postgres.h"

namespace journal::pg {

// Only inside with_local_settings or as_role.
void fix_formats();

// Calls a built-in output function as if under fix_formats, at a fraction of the cost.
char* printed_in_fixed_formats(FmgrInfo& output, Datum value);

// Whether the text has a word such as 'now', for which the input function of a date or a time reads
// the clock. No setting makes such a text mean one value.
bool has_clock_word(std::string_view text);

}  // namespace journal::pg
