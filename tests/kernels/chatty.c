// Prints until its output is closed.
// build: chatty.elf -nostdlib
#include <kscript.h>

int main(void) {
  for (;;) printf("more\n");
}
