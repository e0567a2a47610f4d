// The loop takes vl to be the smaller of the request and VLMAX. With the smallest legal vl, it skips elements.
#include <riscv_vector.h>
#include <stdio.h>
#include <stdlib.h>

int x[64];

int main(int argc, char **argv) {
  size_t count = atoi(argv[1]), most = __riscv_vsetvlmax_e32m1(), sum = 0;
  for (size_t at = 0; at < count; at += most) {
    size_t vl = __riscv_vsetvl_e32m1(count - at);
    __riscv_vse32(x + at, __riscv_vmv_v_x_i32m1(1, vl), vl);
  }
  for (size_t at = 0; at < count; at++) sum += x[at];
  printf("%zu\n", sum);
}
