// Single-precision matrix product, four rows at a time.
#include <riscv_vector.h>
#include "../runtime.h"
enum { N = 128 };
static float a[N][N], b[N][N], c[N][N];

__attribute__((noinline)) static void multiply(void) {
  for (int row = 0; row < N; row += 4)
    for (size_t column = 0, vl; column < N; column += vl) {
      vl = __riscv_vsetvl_e32m4(N - column);
      vfloat32m4_t c0 = __riscv_vfmv_v_f_f32m4(0, vl), c1 = c0, c2 = c0, c3 = c0;
      for (int k = 0; k < N; k++) {
        vfloat32m4_t line = __riscv_vle32_v_f32m4(&b[k][column], vl);
        c0 = __riscv_vfmacc_vf_f32m4(c0, a[row][k], line, vl);
        c1 = __riscv_vfmacc_vf_f32m4(c1, a[row + 1][k], line, vl);
        c2 = __riscv_vfmacc_vf_f32m4(c2, a[row + 2][k], line, vl);
        c3 = __riscv_vfmacc_vf_f32m4(c3, a[row + 3][k], line, vl);
      }
      __riscv_vse32_v_f32m4(&c[row][column], c0, vl);
      __riscv_vse32_v_f32m4(&c[row + 1][column], c1, vl);
      __riscv_vse32_v_f32m4(&c[row + 2][column], c2, vl);
      __riscv_vse32_v_f32m4(&c[row + 3][column], c3, vl);
    }
}

uint64_t workload(void) {
  uint32_t seed = 5;
  uint64_t hash = 0;
  for (int y = 0; y < N; y++)
    for (int x = 0; x < N; x++) {
      a[y][x] = (float)(next_random(&seed) % 2000) / 999.0f - 1.0f;
      b[y][x] = (float)(next_random(&seed) % 2000) / 999.0f - 1.0f;
    }
  for (int round = 0; round < 60 * SCALE; round++) {
    a[round % N][0] += 1.0f;
    multiply();
    hash = checksum(hash, c[round % N], sizeof c[0]);
  }
  return hash;
}
