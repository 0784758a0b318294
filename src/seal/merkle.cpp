#include "seal/merkle.h"

#include <bit>

namespace journal::seal {
namespace {

Hash node_hash(const Hash& left, const Hash& right) {
  std::array<char, 1 + 2 * sizeof(Hash)> node{1};
  std::ranges::copy(right, std::ranges::copy(left, node.begin() + 1).out);
  return pg::sha256(bytes_of(node));
}

}  // namespace

Hash leaf_hash(Bytes entry) {
  std::array<char, 256> small;
  const size_t size = 1 + entry.size();
  char* leaf = size <= small.size() ? small.data() : static_cast<char*>(palloc(size));
  leaf[0] = 0;
  entry.copy(leaf + 1, entry.size());
  return pg::sha256({leaf, size});
}

Frontier::Frontier(uint64 size, Bytes stored) : size_(size) {
  ByteReader reader(stored);
  for (int i = 0; i < std::popcount(size); ++i) subtrees_[i] = reader.object<Hash>();
}

Hash Frontier::add(Hash hash, uint64 wanted) {
  Hash wanted_root = hash;
  int top = std::popcount(size_);
  for (uint64 leaves = 1; (size_ & leaves) != 0; leaves *= 2) {
    hash = node_hash(subtrees_[--top], hash);
    if (leaves * 2 == wanted) wanted_root = hash;
  }
  subtrees_[top] = hash;
  ++size_;
  return wanted_root;
}

Hash Frontier::root_of_last(uint64 leaves) const {
  if (leaves == 0) return pg::sha256("");
  int top = std::popcount(size_);
  Hash hash = subtrees_[--top];
  for (int left = std::popcount(leaves) - 1; left > 0; --left) {
    hash = node_hash(subtrees_[--top], hash);
  }
  return hash;
}

Bytes Frontier::stored() const {
  return {reinterpret_cast<const char*>(subtrees_.data()), std::popcount(size_) * sizeof(Hash)};
}

Hash root_of(std::span<const Hash> hashes) {
  Frontier tree;
  for (const Hash& hash : hashes) tree.add(hash);
  return tree.root();
}

void add_path(std::span<const Hash> hashes, size_t index, pg::Vector<Hash>& path) {
  if (hashes.size() <= 1) return;
  const size_t split = std::bit_floor(hashes.size() - 1);
  if (index < split) {
    add_path(hashes.first(split), index, path);
    path.push_back(root_of(hashes.subspan(split)));
  } else {
    add_path(hashes.subspan(split), index - split, path);
    path.push_back(root_of(hashes.first(split)));
  }
}

}  // namespace journal::seal
