// kscript 0.1.0 built the ELFs beside this file, with a swbrk() that is a plain `ebreak`. They are never rebuilt.
//   kscript cc breaks.c -o breaks.elf -nostdlib -nostdlibinc -ffile-compilation-dir=. -ffile-prefix-map=RESOURCES=clang
//   kscript cc breaks.c -o breaks_stripped.elf -nostdlib -nostdlibinc -O2 -s
#include <kscript.h>
int main(void) {
  printf("before\n");
  swbrk();
  printf("after\n");
  return 7;
}
