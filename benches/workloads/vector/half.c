// A recurrent layer's update in f16: multiply-add, a clamp, and a sum of squares widened to f32.
#include <riscv_vector.h>
#include "../runtime.h"
enum { COUNT = 16000 };
static _Float16 input[COUNT], gain[COUNT], state[COUNT];
static float energy[COUNT];

__attribute__((noinline)) static void update(_Float16 bias) {
  for (size_t at = 0, vl; at < COUNT; at += vl) {
    vl = __riscv_vsetvl_e16m2(COUNT - at);
    vfloat16m2_t next = __riscv_vfadd(__riscv_vle16_v_f16m2(input + at, vl), bias, vl);
    next = __riscv_vfmacc(next, __riscv_vle16_v_f16m2(gain + at, vl), __riscv_vle16_v_f16m2(state + at, vl), vl);
    next = __riscv_vfmax(next, (_Float16)-2, vl);
    __riscv_vse16(state + at, next, vl);
    __riscv_vse32(energy + at, __riscv_vfwmacc(__riscv_vle32_v_f32m4(energy + at, vl), next, next, vl), vl);
  }
}

static _Float16 fraction(uint32_t *seed) { return (_Float16)((float)(int32_t)next_random(seed) * 0x1p-31f); }

uint64_t workload(void) {
  uint32_t seed = 11;
  for (size_t i = 0; i < COUNT; i++) input[i] = fraction(&seed), gain[i] = fraction(&seed);
  for (int round = 0; round < 1500 * SCALE; round++) update(fraction(&seed));
  return checksum(checksum(0, state, sizeof state), energy, sizeof energy);
}
