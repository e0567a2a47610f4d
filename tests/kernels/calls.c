// Signatures for launches, and calls to step through.
// build: calls.elf
#include <kscript.h>

struct Pair { float scale; int offset; };
struct Small { short a; char b; int c; };
struct Large { long first; double middle[2]; struct Small last; };
struct Point { double x, y; };

int total, table[4] = {1, 2, 3, 4};

KS_KERNEL double floats(float a, double b, _Float16 c, int d) { return a + b * c + d; }
KS_KERNEL long narrow(int8_t a, uint8_t b, int16_t c, uint32_t d, bool e) { return (long)a + b + c + d + e; }
KS_KERNEL float by_value(struct Pair p, struct Small s) { return p.scale * (s.a + s.b + s.c) + p.offset; }
KS_KERNEL struct Point swap(struct Point p) { return (struct Point){p.y, p.x}; }
KS_KERNEL struct Pair halve(const struct Pair *p, int i) { return (struct Pair){p[i].scale / 2, p[i].offset / 2}; }
KS_KERNEL struct Large grow(struct Large l, int by) { l.first += by, l.middle[1] *= by, l.last.c -= by; return l; }
KS_KERNEL long spill(int a, int b, int c, int d, int e, int f, int g, struct Point p, long h, int8_t i, struct Large l,
                     struct Small s) { return a + b + c + d + e + f + g + p.y + h * 100 + i * 1000 + l.first + s.c; }
KS_KERNEL double ten(float a, float b, float c, float d, float e, float f, float g, float h, float i, double j) {
  return a + b + c + d + e + f + g + h + i * 100 + j * 1000;
}
KS_KERNEL char letter(const char *text, int i) { return text[i]; }
KS_KERNEL int add(int i) { return __atomic_add_fetch(&total, table[i], __ATOMIC_RELAXED); }
KS_KERNEL void count_up(int *to, int count) { for (int i = 0; i < count; i++) to[i] += i; }

int factorial(int n) {
  if (n <= 1)
    return 1;
  int rest = factorial(n - 1);
  return n * rest;
}

static inline __attribute__((always_inline)) int squared(int side) {
  int area = side * side;
  return area;
}

KS_KERNEL int walk(int n) {
  int sum = factorial(n);
  for (int i = 0; i < 4; i++) {
    sum += squared(table[i]);
    total = sum;
  }
  printf("sum %d\n", sum);
  return sum;
}

KS_KERNEL int corner(int (*rows)[2], int row) { return rows[row][1]; }
