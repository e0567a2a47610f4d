// Two arrays are overrun through one wrapper.
#include <kscript.h>
KS_LOCAL char a[64];
KS_LOCAL char b[64];
char source[256] = {1};
static void copy_in(void *to, int bytes) {
  ks_dma(to, source, bytes, 0);
  ks_dma_wait(0);
}
int main(void) {
  copy_in(a, 72);
  copy_in(b, 80);
  return 0;
}
