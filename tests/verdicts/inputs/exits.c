// Each value of WAY ends the program in another way. With -DBUG, the code that it gives is undefined.
#include <stdint.h>
#include <stdlib.h>

// The optimiser cannot see through this, and the memory that it reads holds zeros.
__attribute__((noinline)) static int code(void) {
  volatile unsigned char *cells = malloc(64);
#ifndef BUG
  cells[40] = 0;
#endif
  cells[41] = 0;
  // Only the low byte of a code counts, so the upper one is left undefined under Linux.
#ifdef __linux__
  return cells[40] | cells[42] << 8;
#else
  return cells[40];
#endif
}

#if WAY == 4
#include <unistd.h>
#endif

int main(void) {
  int result = code();
#if WAY == 1
  return result; // @1
#elif WAY == 2
  exit(result); // @2
#elif WAY == 3
  _Exit(result); // @3
#elif WAY == 4
  return write(1, "", result & 1) < 0; // @4
#endif
}
