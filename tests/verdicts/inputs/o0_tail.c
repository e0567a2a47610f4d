// With -DBUG, the marked line leaves an agnostic tail that reaches the sum, at -O0 too. Without it, the sum is 66.
#include <riscv_vector.h>
#include <stdio.h>
int x[11] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
int main(void) {
  size_t all = __riscv_vsetvlmax_e32m1();
  vint32m1_t plain = __riscv_vmv_v_x_i32m1(0, all), squares = plain, zero = plain;
  for (size_t at = 0, vl; at < 11; at += vl) {
    vl = __riscv_vsetvl_e32m1(11 - at);
    vint32m1_t v = __riscv_vle32_v_i32m1(x + at, vl);
    squares = __riscv_vmacc_tu(squares, v, v, vl);
#ifdef BUG
    plain = __riscv_vadd(plain, v, vl); // @bug
#else
    plain = __riscv_vadd_tu(plain, plain, v, vl);
#endif
  }
  printf("%d, should be 66\n", __riscv_vmv_x(__riscv_vredsum(plain, zero, all)));
}
