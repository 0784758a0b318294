#pragma once

#include "background/duty.h"

namespace journal::worker {

// Everything that the background worker does.
std::span<const background::Duty> duties();

}  // namespace journal::worker
