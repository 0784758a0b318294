#include "store/sequence.h"

#include "catalog/cache.h"

extern "C" {
#include <commands/sequence.h>
}

namespace journal::store {

int64 next_seq() {
  static catalog::PrivateRelation sequence("seq");
  return nextval_internal(sequence.oid(), false);
}

}  // namespace journal::store
