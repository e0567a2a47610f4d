// Three ways to pass a core's tiles of `x` through a polynomial into `z`.
// build: stream.elf -O2
#include <kscript.h>
#include <riscv_vector.h>

enum { TILE = 1024, LOAD = 0, STORE = 2 };
KS_LOCAL float in[2][TILE];
KS_LOCAL float out[2][TILE];

static __attribute__((noinline)) void cubic(const float *x, float *z) {
  for (size_t at = 0, vl; at < TILE; at += vl) {
    vl = __riscv_vsetvl_e32m4(TILE - at);
    vfloat32m4_t v = __riscv_vle32_v_f32m4(x + at, vl);
    __riscv_vse32(z + at, __riscv_vfmadd(__riscv_vfmul(v, v, vl), v, v, vl), vl);
  }
}

// ANCHOR: one
KS_KERNEL void one_buffer(const float *x, float *z, int tiles) {
  size_t first = (size_t)ks_core_id() * tiles * TILE;
  for (int tile = 0; tile < tiles; tile++) {
    ks_dma(in[0], x + first + tile * TILE, sizeof in[0], LOAD);
    ks_dma_wait(LOAD);
    cubic(in[0], out[0]);
    ks_dma(z + first + tile * TILE, out[0], sizeof out[0], STORE);
    ks_dma_wait(STORE);
  }
}
// ANCHOR_END: one

// ANCHOR: two
static void overlapped(const float *x, float *z, int tiles) {
  ks_dma(in[0], x, sizeof in[0], LOAD);
  for (int tile = 0, side = 0; tile < tiles; tile++, side = !side) {
    if (tile + 1 < tiles) ks_dma(in[!side], x + (tile + 1) * TILE, sizeof in[0], LOAD + !side);
    ks_dma_wait(LOAD + side);
    ks_dma_wait(STORE + side);
    TRACE_START(1);
    cubic(in[side], out[side]);
    TRACE_STOP(1);
    ks_dma(z + tile * TILE, out[side], sizeof out[0], STORE + side);
  }
  ks_dma_wait(STORE);
  ks_dma_wait(STORE + 1);
}

KS_KERNEL void two_buffers(const float *x, float *z, int tiles) {
  size_t first = (size_t)ks_core_id() * tiles * TILE;
  overlapped(x + first, z + first, tiles);
}
// ANCHOR_END: two

// ANCHOR: rest
// The last core also takes the tiles that are left over.
KS_KERNEL void with_the_rest(const float *x, float *z, int all_tiles) {
  int tiles = all_tiles / ks_core_count(), is_last = ks_core_id() + 1 == ks_core_count();
  size_t first = (size_t)ks_core_id() * tiles * TILE;
  overlapped(x + first, z + first, tiles + (is_last ? all_tiles % ks_core_count() : 0));
  ks_barrier();
}
// ANCHOR_END: rest
