#include "pg/page_prefetch.h"

extern "C" {
#include <access/nbtree.h>
#include <catalog/pg_am.h>
}

namespace journal::pg {
namespace {

// What one backend has lately looked up in an index. Indexes that share one only guess worse.
class RecentLeaves {
 public:
  static RecentLeaves& of(Relation index) {
    static std::array<RecentLeaves, 31> all;
    return all[RelationGetRelid(index) % all.size()];
  }

  // A run of known leaves starts a pause, which lasts for some lookups.
  bool takes_pause() { return pause_ > 0 && pause_-- > 0; }
  bool is_new(BlockNumber leaf) {
    const bool is_known = std::exchange(leaves_[leaf % leaves_.size()], leaf) == leaf;
    known_in_a_row_ = is_known ? known_in_a_row_ + 1 : 0;
    if (known_in_a_row_ >= 4) pause_ = 64;
    return !is_known;
  }

 private:
  std::array<BlockNumber, 61> leaves_{};
  uint64 known_in_a_row_ = 0;
  int pause_ = 0;
};

bool is_plain_equality(const ScanKeyData& key, Relation index, int column) {
  return key.sk_attno == column + 1 && key.sk_strategy == BTEqualStrategyNumber &&
         key.sk_flags == 0 &&
         (!OidIsValid(key.sk_subtype) || key.sk_subtype == index->rd_opcintype[column]);
}

// It sorts after all entries that have these values.
BTScanInsert search_key(Relation index, std::span<const ScanKeyData> keys) {
  BTScanInsert key = _bt_mkscankey(index, nullptr);
  _bt_metaversion(index, &key->heapkeyspace, &key->allequalimage);
  key->keysz = static_cast<int>(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    key->scankeys[i].sk_flags &= ~SK_ISNULL;
    key->scankeys[i].sk_argument = keys[i].sk_argument;
  }
  return key;
}

// The last child whose lower bound is not above the key. The first child has no lower bound.
BlockNumber child_for(Relation index, BTScanInsert key, Page page) {
  OffsetNumber low = P_FIRSTDATAKEY(BTPageGetOpaque(page));
  for (OffsetNumber high = PageGetMaxOffsetNumber(page); low < high;) {
    const OffsetNumber middle = (low + high + 1) / 2;
    if (_bt_compare(index, key, page, middle) >= 0) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return BTreeTupleGetDownLink(
      reinterpret_cast<IndexTuple>(PageGetItem(page, PageGetItemId(page, low))));
}

// Descends as _bt_search does, one share lock at a time, but stops above the leaf. It does not move
// right from a page that has just been split, so the leaf may be a neighbour of the right one. It
// gives up at a page that vacuum is deleting, which has no children to read.
BlockNumber find_leaf([[maybe_unused]] Relation table, Relation index, BTScanInsert key) {
#if PG_VERSION_NUM >= 160000
  Buffer buffer = _bt_getroot(index, table, BT_READ);
#else
  Buffer buffer = _bt_getroot(index, BT_READ);
#endif
  if (!BufferIsValid(buffer)) return InvalidBlockNumber;
  for (;;) {
    Page page = BufferGetPage(buffer);
    const BTPageOpaqueData* facts = BTPageGetOpaque(page);
    const bool has_children = !P_ISLEAF(facts) && !P_IGNORE(facts);
    const BlockNumber child = has_children ? child_for(index, key, page) : InvalidBlockNumber;
    if (!has_children || facts->btpo_level == 1) {
      _bt_relbuf(index, buffer);
      return child;
    }
    buffer = _bt_relandgetbuf(index, buffer, child, BT_READ);
  }
}

}  // namespace

bool prefetch_leaf(Relation table, Relation index, std::span<const ScanKeyData> keys) {
  int count = 0;
  while (count < std::ssize(keys) && is_plain_equality(keys[count], index, count)) ++count;
  // With two levels above its leaves, an index has some megabytes.
  if (count == 0 || index->rd_rel->relam != BTREE_AM_OID || _bt_getrootheight(index) < 2)
    return false;
  RecentLeaves& recent = RecentLeaves::of(index);
  if (recent.takes_pause()) return false;

  BTScanInsert key = search_key(index, keys.first(count));
  const BlockNumber leaf = find_leaf(table, index, key);
  pfree(key);
  if (!BlockNumberIsValid(leaf) || !recent.is_new(leaf)) return false;
  const Buffer buffer = ReadBuffer(index, leaf);
  prefetch_page(buffer);
  ReleaseBuffer(buffer);
  return true;
}

}  // namespace journal::pg
