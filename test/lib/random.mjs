// Seeded random choices. The variable SEED replaces the seed that a test gives.

export function seededRandom(defaultSeed = 1) {
  const seed = Number(process.env.SEED ?? defaultSeed);
  return generator(seed);
}

function generator(seed) {
  let state = BigInt(seed);
  const random = {
    seed,
    /** In [0, 1): the top 53 bits of a 64-bit linear congruential generator with Knuth's constants. */
    float() {
      state = BigInt.asUintN(64, state * 6364136223846793005n + 1442695040888963407n);
      return Number(state >> 11n) / 2 ** 53;
    },
    /** From `low` to `high`, both included. */
    int: (low, high) => low + Math.floor(random.float() * (high - low + 1)),
    chance: (probability) => random.float() < probability,
    pick: (items) => items[random.int(0, items.length - 1)],
    shuffled: (items) =>
      items
        .map((item) => ({ item, key: random.float() }))
        .sort((a, b) => a.key - b.key)
        .map(({ item }) => item),
    /** A generator of its own for one of several concurrent tasks. */
    fork: () => generator(random.int(0, 2 ** 48)),
  };
  random.float();
  return random;
}
