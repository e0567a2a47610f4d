// A variable of each kind, for expressions.
// build: values.elf -march=rv64gcv_zfh_zvfh_zvfbfmin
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
                   "vfcvt.f.x.v v10, v9\n vsetivli zero, 2, e16, m1, ta, ma\n vmv.v.i v8, 7\n slti zero, zero, 0x6b\n ebreak"
                   ::: "v0", "v8", "v9", "v10");
  return number + real;
}

static void overwrite(int depth) {
  vint32m8_t noise = __riscv_vmv_v_x_i32m8(-1, __riscv_vsetvlmax_e32m8());
  if (depth) overwrite(depth - 1); else swbrk();
}

// Lane i of each mask is set if i is a multiple of 3.
#define EVERY_THIRD(type) \
  __riscv_vmseq(__riscv_vremu(__riscv_vid_v_u##type(__riscv_vsetvlmax_e##type()), 3, __riscv_vsetvlmax_e##type()), 0, -1)

KS_KERNEL void outer(const _Float16 *x) {
  vbool64_t sparse = EVERY_THIRD(64m1);
  vbool8_t middle = EVERY_THIRD(32m4);
  vbool2_t dense = EVERY_THIRD(16m8);
  vfloat16m2_t halves = __riscv_vle16_v_f16m2(x, -1);
  vfloat16mf2x3_t triples = __riscv_vlseg3e16_v_f16mf2x3(x, -1);
  vbfloat16m1_t brains = __riscv_vreinterpret_bf16m1(__riscv_vadd(__riscv_vid_v_u16m1(-1), 0x4300, -1));
  overwrite(2);
}

KS_KERNEL void partial(const _Float16 *x) {
  vfloat16m1_t five = __riscv_vfadd_tu(__riscv_vfmv_v_f_f16m1(-1, -1), __riscv_vle16_v_f16m1(x, 5), (_Float16)0.1, 5);
  __asm__ volatile("vsetivli zero, 5, e32, m2, tu, ma\n vid.v v16\n vfcvt.f.x.v v16, v16\n vmsgt.vi v1, v16, 0\n slti zero, zero, 0x6b\n ebreak"
                   ::: "v1", "v16", "v17");
}
