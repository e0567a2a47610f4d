// A long run: each core passes its tiles of `state` through local memory, again and again, with vector and scalar work.
#include <kscript.h>

enum { TILE = 1024 };
KS_LOCAL unsigned tile[TILE];

static __attribute__((noinline)) void stir(unsigned round) {
  for (int i = 0; i < TILE; i++) tile[i] = tile[i] * 1664525 + round;
  unsigned carry = round;
  for (int i = 0; i < TILE; i++) tile[i] = carry = carry * 31 + (tile[i] >> 7);
}

// `first` is written once, at the start.
KS_KERNEL void stir_all(unsigned *state, unsigned *first, long count, int rounds) {
  for (int round = 0; round < rounds; round++) {
    for (long at = ks_core_id() * TILE; at < count; at += ks_core_count() * TILE) {
      ks_dma(tile, state + at, sizeof tile, 0);
      ks_dma_wait(0);
      stir(round);
      ks_dma(state + at, tile, sizeof tile, 0);
      if (round == 0 && at == 0) ks_dma(first, tile, sizeof tile, 0);
      ks_dma_wait(0);
    }
    ks_barrier();
  }
}
