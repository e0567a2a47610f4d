// build: twice.elf
// ANCHOR: kernel
#include <kscript.h>

enum { TILE = 256 };
KS_LOCAL float tile[TILE];  // one copy in each core's local memory

KS_KERNEL void twice(const float *x, float *z, int per_core) {
  for (int done = 0; done < per_core; done += TILE) {
    size_t at = ks_core_id() * per_core + done;
    ks_dma(tile, x + at, sizeof tile, 0);
    ks_dma_wait(1);
    for (int i = 0; i < TILE; i++)
      tile[i] *= 2;
    ks_dma(z + at, tile, sizeof tile, 2);
    ks_dma_wait(2);
  }
}
// ANCHOR_END: kernel
