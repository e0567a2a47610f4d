// On a core with no float unit, every operation is a library's. Only the marked lines have findings.
#include <stdio.h>
#include <stdlib.h>

volatile float large = 1e30f, sink;
volatile double larger = 1e300;
volatile long double largest = 1e4000L;

int main(void) {
  float *volatile fresh = malloc(64);
  sink = fresh[8] * large + larger;
  if (sink > 1) puts("more"); // @uninitialized
  printf("%d %g\n", 1, large * large); // @numeric
  printf("%g %g %g %g\n", 1.0, 2.0, 3.0, larger * larger); // @numeric
  printf("%g\n", (double)(largest * largest)); // @numeric
  printf("%g %g\n", 1 / (larger * larger), (double)(1 / (largest * largest)));
  sink = fresh[9] * largest;
  if (sink > 1) puts("more"); // @uninitialized
}
