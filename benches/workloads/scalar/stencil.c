// A five-point stencil in scalar single precision.
#include "../runtime.h"
enum { N = 128 };
static float grid[2][N][N];

uint64_t workload(void) {
  uint32_t seed = 3;
  for (int y = 0; y < N; y++)
    for (int x = 0; x < N; x++) grid[0][y][x] = grid[1][y][x] = 1.0f + (float)(next_random(&seed) % 1000) / 7.0f;
  for (int step = 0; step < 1500 * SCALE; step++) {
    float(*from)[N] = grid[step & 1], (*to)[N] = grid[~step & 1];
    for (int y = 1; y < N - 1; y++)
      for (int x = 1; x < N - 1; x++)
        to[y][x] = 0.6f * from[y][x] + 0.1f * (from[y - 1][x] + from[y + 1][x] + from[y][x - 1] + from[y][x + 1]);
  }
  return checksum(0, grid, sizeof grid);
}
