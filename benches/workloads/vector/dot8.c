// Block-quantised 8-bit dot products: short vectors with scalar work between them.
#include <riscv_vector.h>
#include "../runtime.h"
enum { LANES = 32, BLOCKS = 128, ROWS = 64 };
typedef struct { float scale; int8_t values[LANES]; } Block;
static Block weights[ROWS][BLOCKS], activation[BLOCKS];

__attribute__((noinline)) static float dot(const Block *x, const Block *y) {
  float sum = 0;
  for (int i = 0; i < BLOCKS; i++) {
    vint16m4_t products = __riscv_vwmul_vv_i16m4(__riscv_vle8_v_i8m2(x[i].values, LANES), __riscv_vle8_v_i8m2(y[i].values, LANES), LANES);
    vint32m1_t total = __riscv_vwredsum_vs_i16m4_i32m1(products, __riscv_vmv_s_x_i32m1(0, 1), LANES);
    sum += (float)__riscv_vmv_x_s_i32m1_i32(total) * x[i].scale * y[i].scale;
  }
  return sum;
}

static void fill(Block *blocks, uint32_t *seed) {
  for (int i = 0; i < BLOCKS; i++) {
    blocks[i].scale = (float)(1 + next_random(seed) % 100) / 977.0f;
    for (int lane = 0; lane < LANES; lane++) blocks[i].values[lane] = (int8_t)next_random(seed);
  }
}

uint64_t workload(void) {
  uint32_t seed = 13;
  uint64_t hash = 0;
  for (int row = 0; row < ROWS; row++) fill(weights[row], &seed);
  fill(activation, &seed);
  for (int round = 0; round < 250 * SCALE; round++) {
    activation[round % BLOCKS].values[0]++;
    for (int row = 0; row < ROWS; row++) {
      float value = dot(weights[row], activation);
      hash = checksum(hash, &value, sizeof value);
    }
  }
  return hash;
}
