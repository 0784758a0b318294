// The worker's duty to keep the mark, which carries a standby's feed over holes.
#pragma once

#include "background/duty.h"

namespace journal::feed {

background::Duty mark_duty();

}  // namespace journal::feed
