// A program's own search reads the aligned word in which a buffer starts. With -DBUG, it uses what lies before.
#include <kscript.h>

KS_KERNEL int has_letters(const char *text) {
  unsigned skipped = (uintptr_t)text % 8;
  uint64_t word = *(const volatile uint64_t *)(text - skipped);
#ifndef BUG
  word >>= 8 * skipped;
#endif
  return word != 0;
}
