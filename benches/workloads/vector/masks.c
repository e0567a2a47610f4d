// A conditional update with a neighbour term: a compare, masked loads, arithmetic and stores, and a slide.
#include <riscv_vector.h>
#include "../runtime.h"
enum { COUNT = 16000 };
static int32_t keys[COUNT], steps[COUNT], totals[COUNT];

__attribute__((noinline)) static void update(int32_t limit) {
  for (size_t at = 0, vl; at < COUNT; at += vl) {
    vl = __riscv_vsetvl_e32m4(COUNT - at);
    vint32m4_t key = __riscv_vle32_v_i32m4(keys + at, vl);
    vbool8_t below = __riscv_vmslt(key, limit, vl);
    vint32m4_t step = __riscv_vle32_v_i32m4_m(below, steps + at, vl);
    vint32m4_t total = __riscv_vadd(below, __riscv_vle32_v_i32m4_m(below, totals + at, vl), step, vl);
    __riscv_vse32(below, totals + at, __riscv_vxor(below, total, __riscv_vslide1down(key, limit, vl), vl), vl);
  }
}

uint64_t workload(void) {
  uint32_t seed = 5;
  for (size_t i = 0; i < COUNT; i++) keys[i] = (int32_t)next_random(&seed), steps[i] = (int32_t)next_random(&seed);
  for (int round = 0; round < 3000 * SCALE; round++) update((int32_t)next_random(&seed));
  return checksum(0, totals, sizeof totals);
}
