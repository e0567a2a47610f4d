// The hardest case for the memory that the checks take: tiles that go to the cores in turn, move by transfers, and are read
// again by other cores after a barrier. The output is written twice, in neighbouring elements.
#include <kscript.h>

enum { TILE = 1024 };
KS_LOCAL float tile[TILE];

KS_KERNEL void tiled(const float *weights, float *x, float *z, long count) {
  long me = ks_core_id(), cores = ks_core_count();
  for (long at = me * TILE; at < count; at += cores * TILE) {
    ks_dma(tile, x + at, sizeof tile, 0);
    ks_dma_wait(0);
    for (int i = 0; i < TILE; i++) tile[i] *= weights[at + i];
    ks_dma(x + at, tile, sizeof tile, 0);
    ks_dma(z + at, tile, sizeof tile, 0);
    ks_dma_wait(0);
  }
  ks_barrier();
  for (long i = me; i < count; i += cores) z[i] += x[count - 1 - i] + x[i / cores];
}
