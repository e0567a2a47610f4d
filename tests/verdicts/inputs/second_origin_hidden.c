// Two kernels with the same kind of bug, checked by one shared line, as in any table-driven test.
#include <riscv_vector.h>
#include <stdio.h>
#define KERNEL __attribute__((noinline)) int
KERNEL total(const int *p, size_t n) {
  size_t all = __riscv_vsetvlmax_e32m1();
  vint32m1_t zero = __riscv_vmv_v_x_i32m1(0, all);
  vint32m1_t acc = __riscv_vadd(zero, __riscv_vle32_v_i32m1(p, n), n);
  return __riscv_vmv_x(__riscv_vredsum(acc, zero, all));
}
KERNEL peak(const int *p, size_t n) {
  size_t all = __riscv_vsetvlmax_e32m1();
  vint32m1_t zero = __riscv_vmv_v_x_i32m1(0, all);
  vint32m1_t acc = __riscv_vmax(zero, __riscv_vle32_v_i32m1(p, n), n);
  return __riscv_vmv_x(__riscv_vredmax(acc, zero, all));
}
int (*volatile table[])(const int *, size_t) = {total, peak};
volatile int count = 2;
int main(void) {
  int data[3] = {1, 2, 3};
  for (int i = 0; i < count; i++)
    if (table[i](data, 3) == 12345) puts("odd");
}
