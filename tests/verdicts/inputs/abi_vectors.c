// Arguments and results in vector registers. Build with -march=rv64gcv_zvl256b -mrvv-vector-bits=256.
#include <riscv_vector.h>
typedef vint32m1_t ints __attribute__((riscv_rvv_vector_bits(256)));
typedef vfloat32m1_t floats __attribute__((riscv_rvv_vector_bits(256)));
typedef vint32m2_t more_ints __attribute__((riscv_rvv_vector_bits(512)));
typedef vbool32_t mask __attribute__((riscv_rvv_vector_bits(8)));
typedef int four __attribute__((vector_size(16)));

int groups(ints a, more_ints b, int n, ints c) { return a[0] + b[15] + c[7] + 10 * n; }
floats convert(ints v) { return __riscv_vfcvt_f_x_v_f32m1(v, 8); }
int mixed(four a, ints b) { return a[3] + 10 * b[7]; }
long fixed_mask(mask m) { return __riscv_vcpop_m_b32(m, 8); }
long masks(vbool32_t a, vbool32_t b) { return __riscv_vfirst(a, 8) + 10 * __riscv_vfirst(b, 8); }
int tuple(vint32m1_t a, vint32mf2x2_t b) { return __riscv_vmv_x(a) + 10 * __riscv_vmv_x(__riscv_vget_i32mf2(b, 1)); }
int spilled(vint32m8_t a, vint32m8_t b, vint32m8_t c) { return __riscv_vmv_x(b) + 10 * __riscv_vmv_x(c); }
vint32m1_t doubled(vint32m1_t v) { return __riscv_vadd(v, v, 8); }
