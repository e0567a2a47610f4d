// Appends its standard input to a file, a letter at a time.
// build: diary.elf
#include <kscript.h>

enum { OPEN = 56, CLOSE = 57, READ = 63, WRITE = 64, HERE = -100, CREATE_OR_APPEND = 02101 };
int total;

static void note(long file, char letter) {
  total += letter;
  ks__call4(WRITE, file, (long)&letter, 1, 0);
  printf("%c\n", letter);
}

KS_KERNEL int diary(int more) {
  long file = ks__call4(OPEN, HERE, (long)"/out/log", CREATE_OR_APPEND, 0644);
  for (char letter = 0; ks__call4(READ, 0, (long)&letter, 1, 0) == 1;) note(file, letter);
  ks__call4(CLOSE, file, 0, 0, 0);
  return total += more;
}
