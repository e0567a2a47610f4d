// z = a * x + y, a tile at a time, on every core. It has a bug for hunt.lua to find.
// build: kernel.elf
#include <kscript.h>
#include <riscv_vector.h>

enum { TILE = 64 };
KS_LOCAL float x_tile[TILE];
KS_LOCAL float y_tile[TILE];

KS_KERNEL void axpy(float a, const float *x, const float *y, float *z, int count) {
  for (int at = ks_core_id() * TILE; at < count; at += ks_core_count() * TILE) {
    int size = count - at < TILE ? count - at : TILE;
    ks_dma(x_tile, x + at, size * sizeof(float), 0);
    ks_dma(y_tile, y + at, size * sizeof(float), 0);
    ks_dma_wait(0);
    for (int i = 0, vl; i < size; i += vl) {
      vl = __riscv_vsetvl_e32m1(size - i);
      vfloat32m1_t xs = __riscv_vle32_v_f32m1(x_tile + i, vl);
      vfloat32m1_t ys = __riscv_vle32_v_f32m1(y_tile + i / vl * vl, vl);
      __riscv_vse32(y_tile + i, __riscv_vfmacc(ys, a, xs, vl), vl);
    }
    ks_dma(z + at, y_tile, size * sizeof(float), 1);
    ks_dma_wait(1);
  }
}
