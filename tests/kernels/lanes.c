// A small vector kernel for other debuggers. With `hasty` at 1 it has a race, and at 2 it never ends.
// build: lanes.elf
#include <kscript.h>
#include <riscv_vector.h>

struct Range { int first, count; };
KS_LOCAL float tile[8];
int finished;

static void scale(float factor) {
  vfloat32m1_t lanes = __riscv_vle32_v_f32m1(tile, 8);
  lanes = __riscv_vfmul(lanes, factor, 8);
  __riscv_vse32(tile, lanes, 8);
}

KS_KERNEL void lanes(const float *x, float *z, int hasty) {
  for (int round = 0; round < 3; round++) {
    struct Range range = {8 * (3 * ks_core_id() + round), 8};
    ks_dma(tile, x + range.first, sizeof tile, 0);
    ks_dma_wait(0);
    scale(2);
    ks_dma(z + range.first, tile, sizeof tile, 0);
    if (!hasty) ks_dma_wait(0);
  }
  ks_barrier();
  if (ks_core_id() == 2) {
    finished = 1;
    printf("all done\n");
    swbrk();
  }
  while (hasty > 1) {
  }
}
