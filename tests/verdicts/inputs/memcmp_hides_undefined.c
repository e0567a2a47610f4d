// With -DBUG, `memcmp` reads the masked-off lanes that the marked line leaves, one in each four bytes.
#include <riscv_vector.h>
#include <stdio.h>
#include <string.h>
signed char in[32], want[32];
__attribute__((noinline)) void magnitude(signed char *out, size_t n) {
  vint8m2_t v = __riscv_vle8_v_i8m2(in, n);
  vbool4_t below = __riscv_vmslt(v, 0, n);
#ifdef BUG
  v = __riscv_vneg_v_i8m2_m(below, v, n); // @bug
#else
  v = __riscv_vneg_v_i8m2_mu(below, v, v, n);
#endif
  __riscv_vse8(out, v, n);
}
int main(int argc, char **argv) {
  _Alignas(8) signed char got[32];
  for (int i = 0; i < 32; i++) want[i] = i + 1, in[i] = i % 4 == 3 ? i + 1 : -i - 1;
  magnitude(got, 32);
  if (memcmp(got, want, 31 + argc)) puts("wrong");
}
