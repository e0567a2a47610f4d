// A 5x5 sharpening filter for 8-bit images. Each core takes every nth band of rows through its local memory.
// build: sharpen.elf
// build: sharpen_fixed.elf -DFIXED
#include <kscript.h>

enum { SIDE = 5, TAPS = SIDE * SIDE, BORDER = SIDE - 1, BAND = 4, MAX_WIDTH = 256 };

KS_LOCAL int16_t taps[TAPS];  // in 256ths
KS_LOCAL uint8_t in_tile[BAND + BORDER][MAX_WIDTH + BORDER];
KS_LOCAL uint8_t out_tile[BAND][MAX_WIDTH];

// Rounds to the nearest whole pixel, and saturates at 0 and 255.
static vuint8m1_t to_pixels(vint32m4_t sum, size_t vl) {
  vuint32m4_t positive = __riscv_vreinterpret_u32m4(__riscv_vmax(sum, 0, vl));
  return __riscv_vnclipu(__riscv_vnclipu(positive, 8, __RISCV_VXRM_RNU, vl), 0, __RISCV_VXRM_RNU, vl);
}

// Filters `vl` pixels from column `x` of the image's row `y`.
static void filter(int y, int x, size_t vl) {
  int row = y % BAND;
  vint32m4_t sum = __riscv_vmv_v_x_i32m4(0, vl);
  // `phase` should wrap to 0 on the last tap, which enables the store.
#ifdef FIXED
  int phase = 1;
#else
  int phase = 0;
#endif
  for (int tap = 0; tap < TAPS; tap++) {
    vuint8m1_t pixels = __riscv_vle8_v_u8m1(&in_tile[row + tap / SIDE][x + tap % SIDE], vl);
    sum = __riscv_vwmacc(sum, taps[tap], __riscv_vreinterpret_i16m2(__riscv_vzext_vf2(pixels, vl)), vl);
    if (phase == 0)
      __riscv_vse8(&out_tile[row][x], to_pixels(sum, vl), vl);
    phase = (phase + 1) % TAPS;
  }
}

// `image` has a border of two pixels all round, and `result` has none.
KS_KERNEL void sharpen(const uint8_t *image, const int16_t *weights, uint8_t *result, int width, int height) {
  assert(width <= MAX_WIDTH);
  int stride = width + BORDER;
  ks_dma(taps, weights, sizeof taps, 0);
  ks_dma_wait(0);
  for (int top = ks_core_id() * BAND; top < height; top += ks_core_count() * BAND) {
    int rows = height - top < BAND ? height - top : BAND;
    ks_dma_2d(in_tile, sizeof in_tile[0], image + top * stride, stride, stride, rows + BORDER, 0);
    ks_dma_wait(0);
    for (int y = top; y < top + rows; y++)
      for (int x = 0, vl; x < width; x += vl) {
        vl = __riscv_vsetvl_e8m1(width - x);
        filter(y, x, vl);
      }
    ks_dma_2d(result + top * width, width, out_tile, sizeof out_tile[0], width, rows, 1);
    ks_dma_wait(1);
  }
}
