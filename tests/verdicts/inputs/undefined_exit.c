// With -DBUG, the exit code depends on a tail that the marked line leaves.
#include <riscv_vector.h>
int x[11] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
__attribute__((noinline)) int total(size_t n) {
  size_t all = __riscv_vsetvlmax_e32m1();
  vint32m1_t sum = __riscv_vmv_v_x_i32m1(0, all);
  for (size_t at = 0, vl; at < n; at += vl) {
    vl = __riscv_vsetvl_e32m1(n - at);
#ifdef BUG
    sum = __riscv_vadd(sum, __riscv_vle32_v_i32m1(x + at, vl), vl); // @bug
#else
    sum = __riscv_vadd_tu(sum, sum, __riscv_vle32_v_i32m1(x + at, vl), vl);
#endif
  }
  return __riscv_vmv_x(__riscv_vredsum(sum, __riscv_vmv_s_x_i32m1(0, 1), all));
}
int main(int argc, char **argv) {
  if (total(10 + argc) != 11) return 1; // -O2 makes this a `snez`, with no branch
  return 0;
}
