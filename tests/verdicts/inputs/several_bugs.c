// Bugs that share their helpers, and one overrun with several symptoms. The argument chooses the set.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))
volatile int length = 8, sink;

APART static void expect_near(float got, float wanted) {
  if (got - wanted > 100) sink++;
}

APART float mean(const float *cells) { return (cells[0] + cells[7]) / 2; }
APART float spread(const float *cells) { return cells[6] - cells[0]; }
APART float last(const float *cells) { return cells[5]; }
float (*volatile kernels[])(const float *) = {mean, spread, last};

APART static void fill(volatile int *cells, int count) {
  for (int at = 0; at < count; at++) cells[at] = at;
}

APART static int add_up(volatile int *cells, int count) {
  return count == 0 ? 0 : cells[count - 1] ^ add_up(cells, count - 1) * 3;
}

APART static void overrun_own_block(void) {
  volatile int *cells = malloc(4 * length);
  cells[length] = 1;
  free((void *)cells);
}

APART static void skip_first(float *cells) { cells[1] = 1; }
APART static void skip_last(float *cells) { cells[0] = 1; }

APART static void test(void (*kernel)(float *)) {
  float *cells = malloc(length);
  kernel(cells);
  for (int at = 0; at < length / 4; at++) expect_near(cells[at], 1);
}

int main(int count, char **words) {
  if (!strcmp(words[1], "kernels")) {
    for (int kernel = 0; kernel < length - 5; kernel++) {
      float *cells = malloc(4 * length);
      cells[0] = 1;
      expect_near(kernels[kernel](cells), 1);
    }
  } else if (!strcmp(words[1], "callers")) {
    int *first = malloc(4 * length);
    int *second = malloc(4 * length);
    fill(first, length + 1);
    fill(second, length + 2);
  } else if (!strcmp(words[1], "symptoms")) {
    int *cells = malloc(4 * length);
    fill(cells, length + 2);
    sink = add_up(cells, length + 2);
    sink = cells[length];
  } else if (!strcmp(words[1], "tests")) {
    test(skip_first);
    test(skip_last);
  } else {
    overrun_own_block();
    overrun_own_block();
  }
}
