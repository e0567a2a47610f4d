// Each rule of the calling convention. Every result is a weighted sum, so a value in the wrong place shows.
// build: abi.elf
// build: abi32.elf -O2 -march=rv32gc
// build: abi32_single.elf -O2 -march=rv32gc -mabi=ilp32f
#include <kscript.h>

struct Mixed { float scale; int count; };
struct Pair { double x, y; };
struct Large { long long values[5]; };
struct Odd { char first; short second; char third; };

_Thread_local int own = 1000;
int small = 7;

KS_KERNEL int ten(int a, signed char b, unsigned c, short d, int e, int f, int g, int h, unsigned char i, int j) {
  return a + 2 * b + 3 * (c >> 30) + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j;
}

KS_KERNEL double floats(float a, double b, float c, double d, float e, double f, float g, double h, float i, double j, int k) {
  return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k;
}

// On RV32, `split` lies half in a7 and half on the stack, and `aligned` skips a word.
KS_KERNEL long long wide(long long a, int b, int c, int d, int e, int f, long long split, long long aligned) {
  return a + b + c + d + e + f + 2 * split + 3 * aligned;
}

KS_KERNEL struct Pair structs(struct Mixed mixed, struct Pair pair, struct Odd odd) {
  return (struct Pair){pair.x * mixed.scale + mixed.count, pair.y + odd.first + 10 * odd.second + 100 * odd.third};
}

KS_KERNEL struct Mixed mixed(int count) { return (struct Mixed){count / 2.0f, -count}; }

// Each core changes its own copy of `large`, and its own `own`.
KS_KERNEL struct Large large(struct Large large, int add) {
  large.values[4] += add, own += ks_core_id() + 1;
  ks_barrier();
  large.values[0] = own + small;
  return large;
}
