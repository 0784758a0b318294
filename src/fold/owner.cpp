#include "fold/owner.h"

extern "C" {
#include <utils/bytea.h>
#include <utils/float.h>
}

namespace journal::fold {
namespace {

void fix(const char* name, const char* value) {
  if (strcmp(GetConfigOption(name, false, false), value) != 0) pg::set_local(name, value);
}

}  // namespace

void Owner::fix_formats() {
  const std::string_view zone = pg_get_timezone_name(session_timezone);
  if (zone != "UTC" && zone != "Etc/UTC") pg::set_local("TimeZone", "UTC");
  if (DateStyle != USE_ISO_DATES || DateOrder != DATEORDER_MDY)
    pg::set_local("DateStyle", "ISO, MDY");
  if (IntervalStyle != INTSTYLE_POSTGRES) pg::set_local("IntervalStyle", "postgres");
  if (extra_float_digits < 1) pg::set_local("extra_float_digits", "1");
  if (bytea_output != BYTEA_OUTPUT_HEX) pg::set_local("bytea_output", "hex");
  if (!Array_nulls) pg::set_local("array_nulls", "on");
  if (quote_all_identifiers) pg::set_local("quote_all_identifiers", "off");
  fix("timezone_abbreviations", "Default");
  formats_fixed_ = true;
}

void Owner::fix_locale() {
  for (const char* name : {"lc_monetary", "lc_numeric", "lc_time"}) fix(name, "C");
}

}  // namespace journal::fold
