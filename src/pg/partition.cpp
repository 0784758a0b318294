#include "pg/partition.h"

extern "C" {
#include <partitioning/partbounds.h>
#include <partitioning/partdesc.h>
#include <utils/partcache.h>
}

namespace journal::pg {
namespace {

// Negative if only a default partition could take the value.
int position_in(PartitionBoundInfo bounds, PartitionKey key, Datum value) {
  bool is_null = false;
  bool is_equal = false;
  if (key->strategy == PARTITION_STRATEGY_HASH) {
    const uint64 hash =
        compute_partition_hash_value(1, key->partsupfunc, key->partcollation, &value, &is_null);
    return bounds->indexes[hash % bounds->nindexes];
  }
  if (key->strategy == PARTITION_STRATEGY_LIST) {
    const int bound =
        partition_list_bsearch(key->partsupfunc, key->partcollation, bounds, value, &is_equal);
    return bound >= 0 && is_equal ? bounds->indexes[bound] : -1;
  }
  const int lower_bound = partition_range_datum_bsearch(key->partsupfunc, key->partcollation,
                                                        bounds, 1, &value, &is_equal);
  return bounds->indexes[lower_bound + 1];
}

Oid child_for(Relation parent, Datum value) {
  PartitionKey key = RelationGetPartitionKey(parent);
  // As for an INSERT, a partition that is being detached counts only under an old snapshot.
  PartitionDesc children = RelationGetPartitionDesc(parent, !IsolationUsesXactSnapshot());
  if (children->nparts == 0 || key->partnatts != 1) return InvalidOid;
  int position = position_in(children->boundinfo, key, value);
  if (position < 0) position = children->boundinfo->default_index;
  return position >= 0 ? children->oids[position] : InvalidOid;
}

// While we wait for the default partition, another can be attached that takes the value.
Relation open_child(Relation parent, Datum value, LOCKMODE mode) {
  for (Oid locked = InvalidOid;;) {
    const Oid child = child_for(parent, value);
    if (!OidIsValid(child)) return nullptr;
    if (child == locked) return relation_open(child, NoLock);
    LockRelationOid(locked = child, mode);
  }
}

}  // namespace

Relation open_partition(Relation root, Datum value, LOCKMODE mode) {
  Relation table = open_child(root, value, mode);
  while (table != nullptr && table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE) {
    relation_close(std::exchange(table, open_child(table, value, mode)), NoLock);
  }
  return table;
}

}  // namespace journal::pg
