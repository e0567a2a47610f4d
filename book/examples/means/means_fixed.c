// build: means_fixed.elf
#include <kscript.h>

enum { TILE = 8 };
KS_LOCAL float tile[TILE];

KS_KERNEL void means(const float *x, float *z, int rows, int width) {
  for (int row = ks_core_id(); row < rows; row += ks_core_count()) {
    float sum = 0;
    for (int at = 0; at < width; at += TILE) {
      int count = width - at < TILE ? width - at : TILE;
      ks_dma(tile, x + row * width + at, count * sizeof(float), 0);
      ks_dma_wait(0);
      for (int i = 0; i < count; i++)
        sum += tile[i];
    }
    z[row] = sum / width;
  }
}
