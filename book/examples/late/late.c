// A tile that is read before it has arrived.
// build: late.elf
#include <kscript.h>

KS_LOCAL float tile[8];

KS_KERNEL void first(const float *x, float *z) {
  ks_dma(tile, x, sizeof tile, 0);
  *z = tile[0];
  ks_dma_wait(0);
}
