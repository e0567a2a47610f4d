// Calls the C library's string functions on data of every alignment. Build it with -fno-builtin.
// With no argument it is correct. With one, each marked line has the bug that its mark names.
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

volatile uintptr_t sink;
static char to[256];

// Text of `size` bytes with its terminator, among undefined bytes or at the very end of a heap block.
static char *text(int offset, int size, int room) {
  char *start = (char *)malloc(offset + size + room) + offset;
  for (int i = 0; i < size - 1; i++) start[i] = 'a';
  start[size - 1] = 0;
  return start;
}

static void correct(char *a, char *b, int size) {
  sink = (uintptr_t)memcpy(to, a, size) + (uintptr_t)memmove(to + 3, a, size) + (uintptr_t)mempcpy(to, a, size);
  sink = (uintptr_t)strcpy(to, a) + (uintptr_t)strncpy(to, a, 99) + (uintptr_t)stpcpy(to, a);
  sink = (uintptr_t)strcat(to, a) + (uintptr_t)strncat(to, a, 99) + (uintptr_t)memccpy(to, a, 0, 99);
  sink = strlen(a) + strnlen(a, 99) + strnlen(a, size - 1) + strspn(a, "ab") + strcspn(a, "z");
  sink = !strchr(a, 'z') + !strrchr(a, 'a') + !memchr(a, 0, 99) + !memchr(a, 'z', size) + !memrchr(a, 'z', size);
  sink = !strstr(a, "az") + !memmem(a, size, "az", 2) + !strpbrk(a, "yz");
  sink = !memcmp(a, b, size) + !strcmp(a, b) + !strncmp(a, b, 99) + !strcasecmp(a, b);
  sink = snprintf(to, sizeof to, "%s", a);
  free(strdup(a));
}

// Text of 39 letters, of which one is undefined though it holds the right value. Each use is a bug of its own.
#define holed() with_hole(*(volatile unsigned char *)malloc(1))
static char *with_hole(unsigned char undefined) {
  volatile unsigned char copy = undefined;
  char *start = text(0, 40, 0);
  start[19] = (undefined ^ copy) + 'a';
  return start;
}

static void wrong(void) {
  char *good = text(0, 40, 0), *odd = text(3, 40, 0);
  sink = !memcmp(holed(), good, 40); // @uninitialized
  sink = !memcmp(odd, holed(), 40); // @uninitialized
  sink = !strcmp(holed(), good); // @uninitialized
  sink = !strncmp(good, holed(), 30); // @uninitialized
  sink = strlen(holed()); // @uninitialized
  sink = strnlen(holed(), 30); // @uninitialized
  sink = !strchr(holed(), 'z'); // @uninitialized
  sink = !memchr(holed(), 'z', 40); // @uninitialized
  sink = !memrchr(holed(), 'z', 40); // @uninitialized
  sink = strspn(holed(), "ab"); // @uninitialized
  sink = !strncpy(to, holed(), 30); // @uninitialized
  sink = !strcpy(to, holed()); // @uninitialized

  // What follows the first difference or the match decides nothing.
  good[17] = 'b';
  sink = !memcmp(holed(), good, 40) + !strcmp(holed(), good) + !memcmp(holed(), odd, 19) + !memchr(holed(), 'a', 40);

  // Each is one byte past the block, in a word that starts within it.
  sink = !memcpy(to, text(0, 39, 0), 40); // @out-of-bounds
  sink = !memmove(to, text(3, 40, 0), 41); // @out-of-bounds
  sink = !memchr(text(0, 39, 0), 'z', 40); // @out-of-bounds
}

int main(int count, char **arguments) {
  if (count > 1) return wrong(), 0;
  for (int offset = 0; offset < 8; offset++)
    for (int size = 1; size < 70; size += size < 10 ? 1 : 19)
      for (int room = 0; room <= 16; room += 16) correct(text(offset, size, room), text(offset * 3 % 8, size, room), size);
}
