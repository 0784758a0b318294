#include "worker/duties.h"

namespace journal::worker {

std::span<const background::Duty> duties() {
  static const std::initializer_list<background::Duty> all{
      // One line for each duty.
  };
  return all;
}

}  // namespace journal::worker
