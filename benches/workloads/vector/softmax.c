// Row softmax: reductions, conversions and a polynomial exponential.
#include <riscv_vector.h>
#include "../runtime.h"
enum { ROWS = 64, COLUMNS = 1000 };
static float logits[ROWS][COLUMNS], result[ROWS][COLUMNS];

static inline vfloat32m4_t exponential(vfloat32m4_t x, size_t vl) {
  vint32m4_t power = __riscv_vfcvt_x_f_v_i32m4(__riscv_vfmul_vf_f32m4(x, 1.442695f, vl), vl);
  vfloat32m4_t rest = __riscv_vfnmsac_vf_f32m4(x, 0.6931472f, __riscv_vfcvt_f_x_v_f32m4(power, vl), vl);
  vfloat32m4_t series = __riscv_vfmv_v_f_f32m4(1.0f / 24, vl);
  const float terms[] = {1.0f / 6, 0.5f, 1.0f, 1.0f};
  for (int i = 0; i < 4; i++) series = __riscv_vfadd_vf_f32m4(__riscv_vfmul_vv_f32m4(series, rest, vl), terms[i], vl);
  vint32m4_t bits = __riscv_vadd_vv_i32m4(__riscv_vreinterpret_v_f32m4_i32m4(series), __riscv_vsll_vx_i32m4(power, 23, vl), vl);
  return __riscv_vreinterpret_v_i32m4_f32m4(bits);
}

__attribute__((noinline)) static void softmax(const float *in, float *out) {
  vfloat32m1_t top = __riscv_vfmv_s_f_f32m1(in[0], 1), total = __riscv_vfmv_s_f_f32m1(0, 1);
  for (size_t i = 0, vl; i < COLUMNS; i += vl) {
    vl = __riscv_vsetvl_e32m4(COLUMNS - i);
    top = __riscv_vfredmax_vs_f32m4_f32m1(__riscv_vle32_v_f32m4(in + i, vl), top, vl);
  }
  float largest = __riscv_vfmv_f_s_f32m1_f32(top);
  for (size_t i = 0, vl; i < COLUMNS; i += vl) {
    vl = __riscv_vsetvl_e32m4(COLUMNS - i);
    vfloat32m4_t e = exponential(__riscv_vfsub_vf_f32m4(__riscv_vle32_v_f32m4(in + i, vl), largest, vl), vl);
    total = __riscv_vfredosum_vs_f32m4_f32m1(e, total, vl);
    __riscv_vse32_v_f32m4(out + i, e, vl);
  }
  float scale = 1.0f / __riscv_vfmv_f_s_f32m1_f32(total);
  for (size_t i = 0, vl; i < COLUMNS; i += vl) {
    vl = __riscv_vsetvl_e32m4(COLUMNS - i);
    __riscv_vse32_v_f32m4(out + i, __riscv_vfmul_vf_f32m4(__riscv_vle32_v_f32m4(out + i, vl), scale, vl), vl);
  }
}

uint64_t workload(void) {
  uint32_t seed = 11;
  uint64_t hash = 0;
  for (int y = 0; y < ROWS; y++)
    for (int x = 0; x < COLUMNS; x++) logits[y][x] = (float)(next_random(&seed) % 2000) / 100.0f - 10.0f;
  for (int round = 0; round < 100 * SCALE; round++) {
    logits[round % ROWS][round % COLUMNS] += 0.5f;
    for (int y = 0; y < ROWS; y++) softmax(logits[y], result[y]);
    hash = checksum(hash, result[round % ROWS], 512);
  }
  return hash;
}
