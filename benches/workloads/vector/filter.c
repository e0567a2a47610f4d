// A 5x5 filter on 8-bit pixels: widening multiply-add, then a rounding, saturating store.
#include <riscv_vector.h>
#include "../runtime.h"
enum { WIDTH = 768, HEIGHT = 512, RADIUS = 2 };
static uint8_t input[HEIGHT + 2 * RADIUS][WIDTH + 2 * RADIUS], output[HEIGHT][WIDTH];
int16_t taps[5][5] = {{-1, -4, -6, -4, -1}, {-4, -16, -24, -16, -4}, {-6, -24, 476, -24, -6},
                      {-4, -16, -24, -16, -4}, {-1, -4, -6, -4, -1}};

__attribute__((noinline)) static void filter(void) {
  for (int y = 0; y < HEIGHT; y++)
    for (size_t x = 0, vl; x < WIDTH; x += vl) {
      vl = __riscv_vsetvl_e8m1(WIDTH - x);
      vint32m4_t sum = __riscv_vmv_v_x_i32m4(0, vl);
      for (int ky = 0; ky < 5; ky++)
        for (int kx = 0; kx < 5; kx++) {
          vuint16m2_t pixels = __riscv_vzext_vf2_u16m2(__riscv_vle8_v_u8m1(&input[y + ky][x + kx], vl), vl);
          sum = __riscv_vwmacc_vx_i32m4(sum, taps[ky][kx], __riscv_vreinterpret_v_u16m2_i16m2(pixels), vl);
        }
      vuint32m4_t positive = __riscv_vreinterpret_v_i32m4_u32m4(__riscv_vmax_vx_i32m4(sum, 0, vl));
      vuint16m2_t rounded = __riscv_vnclipu_wx_u16m2(positive, 8, __RISCV_VXRM_RNU, vl);
      __riscv_vse8_v_u8m1(&output[y][x], __riscv_vnclipu_wx_u8m1(rounded, 0, __RISCV_VXRM_RNU, vl), vl);
    }
}

uint64_t workload(void) {
  uint32_t seed = 9;
  uint64_t hash = 0;
  for (size_t y = 0; y < HEIGHT + 2 * RADIUS; y++)
    for (size_t x = 0; x < WIDTH + 2 * RADIUS; x++) input[y][x] = (uint8_t)next_random(&seed);
  for (int round = 0; round < 10 * SCALE; round++) {
    input[round % HEIGHT][9]++;
    filter();
    hash = checksum(hash, output[round % HEIGHT], WIDTH);
  }
  return hash;
}
