// Double-buffered tiles, dealt to the cores in turn, with a barrier after each round. Any number of cores does the same work.
#include <kscript.h>
#include <riscv_vector.h>

enum { TILE = 1024, TILES = 512, ROUNDS = 200 };
static float data[TILES][TILE];
KS_LOCAL float tile[2][TILE];

static void blend(float *lanes) {
  for (size_t at = 0, vl; at < TILE; at += vl) {
    vl = __riscv_vsetvl_e32m4(TILE - at);
    vfloat32m4_t x = __riscv_vle32_v_f32m4(lanes + at, vl);
    __riscv_vse32(lanes + at, __riscv_vfadd(__riscv_vfmacc(x, -0.01f, x, vl), 3.0f, vl), vl);
  }
}

KS_KERNEL void tiles(void *unused) {
  int me = ks_core_id(), cores = ks_core_count();
  for (int round = 0; round < ROUNDS; round++) {
    ks_dma(tile[0], data[me], sizeof tile[0], 0);
    for (int at = me, side = 0; at < TILES; at += cores, side ^= 1) {
      ks_dma_wait(!side);
      if (at + cores < TILES) ks_dma(tile[!side], data[at + cores], sizeof tile[0], !side);
      ks_dma_wait(side);
      blend(tile[side]);
      ks_dma(data[at], tile[side], sizeof tile[0], side);
    }
    ks_dma_wait(0);
    ks_dma_wait(1);
    ks_barrier();
  }
  if (me == 0) printf("%.3f %.3f\n", data[0][0], data[TILES - 1][TILE - 1]);
}

#ifdef KS_PORTABLE
int main(void) { ks_launch(64, tiles, 0); }
#endif
