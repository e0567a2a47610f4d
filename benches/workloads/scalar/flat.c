// A large program with a flat profile: 2,048 different functions, each called about as often as any other.
#include "../runtime.h"
static uint32_t state[512];

#define FUNCTION(n) \
  __attribute__((noinline)) static uint32_t f##n(uint32_t x) { \
    uint32_t own = state[0x##n % 512]; \
    for (uint32_t i = 0; i <= 0x##n % 3; i++) x = (x ^ own) * (2 * 0x##n + 1) + (x >> (0x##n % 13 + 1)); \
    if (x % 8 == 0x##n % 8) x += state[x >> 23] / (0x##n + 1); \
    return state[0x##n % 512] = x; \
  }
#define CALL(n) x = f##n(x);
#define EIGHT(m, p, a, b, c, d, e, f, g, h) m(p##a) m(p##b) m(p##c) m(p##d) m(p##e) m(p##f) m(p##g) m(p##h)
#define SIXTEEN(m, p) EIGHT(m, p, 0, 1, 2, 3, 4, 5, 6, 7) EIGHT(m, p, 8, 9, a, b, c, d, e, f)
#define HALF(m, p, a, b, c, d) SIXTEEN(m, p##a) SIXTEEN(m, p##b) SIXTEEN(m, p##c) SIXTEEN(m, p##d)
#define PAGE(m, p) HALF(m, p, 0, 1, 2, 3) HALF(m, p, 4, 5, 6, 7) HALF(m, p, 8, 9, a, b) HALF(m, p, c, d, e, f)
#define ALL(m) PAGE(m, 0) PAGE(m, 1) PAGE(m, 2) PAGE(m, 3) PAGE(m, 4) PAGE(m, 5) PAGE(m, 6) PAGE(m, 7)

ALL(FUNCTION)

uint64_t workload(void) {
  uint32_t x = 19;
  for (int round = 0; round < 6000 * SCALE; round++) {
    ALL(CALL)
  }
  return checksum(x, state, sizeof state);
}
