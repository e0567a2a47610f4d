// Arrays that lie 4 MB apart, random updates all over one of them, and a struct that straddles two pages.
#include "../runtime.h"

enum { COUNT = 1 << 20 };

static uint32_t left[COUNT], right[COUNT], sums[COUNT];
static _Alignas(4096) struct {
  char before[4096 - 16];
  volatile uint64_t low, high, odd, even;
} totals;

uint64_t workload(void) {
  uint32_t seed = 7;
  for (int i = 0; i < COUNT; i++) left[i] = next_random(&seed), right[i] = i;
  for (int round = 0; round < 6 * SCALE; round++) {
    for (int i = 0; i < COUNT; i++) sums[i] = left[i] + 3 * right[i];
    for (int i = 0; i < COUNT; i++) right[next_random(&seed) % COUNT] += sums[i];
    for (int i = 0; i < COUNT; i++) {
      totals.low += right[i] & 255;
      totals.high += right[i] >> 24;
      totals.odd += i & 1;
      totals.even ^= sums[i];
    }
  }
  return totals.low ^ totals.high << 20 ^ totals.odd << 40 ^ totals.even;
}
