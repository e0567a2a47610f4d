// The pointer moves by VLMAX, although the hardware may grant less than VLMAX before the last pass.
// With the smallest legal vl, it overruns the block.
#include <riscv_vector.h>
#include <stdlib.h>
__attribute__((noinline)) void clear(int *p, size_t n) {
  while (n) {
    size_t vl = __riscv_vsetvl_e32m1(n);
    __riscv_vse32(p, __riscv_vmv_v_x_i32m1(0, vl), vl);
    p += __riscv_vsetvlmax_e32m1(), n -= vl;
  }
}
int main(void) { int *p = malloc(9 * sizeof *p); clear(p, 9); return p[0]; }
