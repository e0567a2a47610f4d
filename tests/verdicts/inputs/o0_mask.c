// With -DBUG, the marked line leaves masked-off lanes agnostic, and they are printed. Without it, the sum is 24.
#include <riscv_vector.h>
#include <stdio.h>
int x[4] = {1, 2, 3, 4};
int main(void) {
  vint32m1_t v = __riscv_vle32_v_i32m1(x, 4);
  vbool32_t large = __riscv_vmsgt(v, 2, 4);
#ifdef BUG
  v = __riscv_vmul(large, v, 3, 4); // @bug
#else
  v = __riscv_vmul_mu(large, v, v, 3, 4);
#endif
  printf("%d\n", __riscv_vmv_x(__riscv_vredsum(v, __riscv_vmv_v_x_i32m1(0, 1), 4)));
}
