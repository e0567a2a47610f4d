// A variable of each kind, for expressions.
// build: values.elf
#include <kscript.h>

enum Colour { RED, GREEN = 5, BLUE = -2 };
struct Bits { unsigned low : 3; int negative : 5; bool flag : 1; uint64_t wide : 40; };
typedef struct Node { int id; struct Node *next; union { float real; uint32_t raw; }; } Node;

Node tail = {2, 0, {1.0f}}, head = {1, &tail, {-2.5f}};
short grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
const char *greeting = "hi";
int shadowed = 1;
KS_LOCAL int scratch[2];

KS_KERNEL void scalars(int n) {
  static int calls = 9;
  int8_t small = -100;
  uint8_t byte = 200;
  unsigned big = 4000000000;
  int64_t wide = -5000000000;
  _Float16 half = 1.5;
  float third = 1.0f / 3;
  enum Colour colour = GREEN;
  struct Bits bits = {5, -7, true, 1ull << 39};
  int squares[n], matrix[2][n], shadowed = 2, *p = squares;
  for (int i = 0; i < n; i++) squares[i] = i * i, matrix[0][i] = i, matrix[1][i] = -i;
  scratch[0] = scratch[1] = calls;
  {
    int shadowed = 3;
    swbrk();
  }
}

KS_KERNEL void vectors(const float *x) {
  size_t vl = __riscv_vsetvlmax_e32m1();
  vint32m2_t ids = __riscv_vreinterpret_i32m2(__riscv_vid_v_u32m2(2 * vl));
  vint8mf4_t bytes = __riscv_vmv_v_x_i8mf4(-3, vl);
  vfloat32m1_t reals = __riscv_vle32_v_f32m1(x, vl);
  vbool32_t above = __riscv_vmfgt(reals, 1.0f, vl);
  vfloat32m1x2_t pairs = __riscv_vlseg2e32_v_f32m1x2(x, vl);
  swbrk();
}

KS_KERNEL long registers(long number, float real) {
  __asm__ volatile("vsetivli zero, 4, e16, m1, ta, ma\n vid.v v8\n vrsub.vi v9, v8, 1\n vmslt.vx v0, v9, zero\n"
                   "vfcvt.f.x.v v10, v9\n vsetivli zero, 2, e16, m1, ta, ma\n vmv.v.i v8, 7\n ebreak"
                   ::: "v0", "v8", "v9", "v10");
  return number + real;
}
