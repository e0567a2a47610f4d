// Strided, indexed and segment accesses: a transpose, a table lookup and a colour conversion.
#include <riscv_vector.h>
#include "../runtime.h"
enum { N = 128 };
static uint32_t a[N][N], b[N][N], table[256];
static uint8_t rgb[N * N][3], grey[N * N];

__attribute__((noinline)) static void transpose_through_table(void) {
  for (int row = 0; row < N; row++)
    for (size_t at = 0, vl; at < N; at += vl) {
      vl = __riscv_vsetvl_e32m2(N - at);
      vuint32m2_t column = __riscv_vlse32_v_u32m2(&a[at][row], sizeof a[0], vl);
      vuint32m2_t found = __riscv_vluxei32(table, __riscv_vand(column, 1020, vl), vl);
      __riscv_vse32(&b[row][at], __riscv_vadd(found, column, vl), vl);
    }
}

__attribute__((noinline)) static void to_grey(void) {
  for (size_t at = 0, vl; at < N * N; at += vl) {
    vl = __riscv_vsetvl_e8m1(N * N - at);
    vuint8m1x3_t pixels = __riscv_vlseg3e8_v_u8m1x3(rgb[at], vl);
    vuint16m2_t sum = __riscv_vwmulu(__riscv_vget_u8m1(pixels, 0), 77, vl);
    sum = __riscv_vwmaccu(sum, 150, __riscv_vget_u8m1(pixels, 1), vl);
    sum = __riscv_vwmaccu(sum, 29, __riscv_vget_u8m1(pixels, 2), vl);
    __riscv_vse8(grey + at, __riscv_vnsrl(sum, 8, vl), vl);
  }
}

uint64_t workload(void) {
  uint32_t seed = 17;
  uint64_t hash = 0;
  for (int i = 0; i < N * N; i++) {
    a[i / N][i % N] = table[i % 256] = next_random(&seed);
    for (int channel = 0; channel < 3; channel++) rgb[i][channel] = (uint8_t)next_random(&seed);
  }
  for (int round = 0; round < 600 * SCALE; round++) {
    a[round % N][3]++, rgb[round][1]++;
    transpose_through_table();
    to_grey();
    hash = checksum(checksum(hash, b[3], 64), grey + round, 16);
  }
  return hash;
}
