// Library arithmetic over a tile whose second half is undefined, and on values that overflow.
// Only the marked lines have findings.
#define _GNU_SOURCE
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noinline))
volatile int count = 8, sink;
volatile double large = 1e300, zero = 0;
volatile long double huge = 1e4000L;
static char text[6000];
// This is what `snprintf` becomes under _FORTIFY_SOURCE.
int __snprintf_chk(char *to, size_t size, int flag, size_t room, const char *format, ...);

APART static void roots(float *to, const float *from) {
  for (int i = 0; i < count; i++) to[i] = sqrtf(from[i]);
}

APART static void others(float *to, const float *from) {
  for (int i = 0; i < count; i++) {
    int exponent;
    float sine, cosine;
    sincosf(from[i], &sine, &cosine);
    to[i] = expf(from[i]) + pow(from[i], 1.5) + tanhf(from[i]) + frexpf(from[i], &exponent) + exponent + sine * cosine;
    to[i] += (float)(from[i] * (huge / huge)) + sqrt(from[i]) + (long long)from[i] / count;
  }
}

APART static void note(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments); // @numeric
  va_end(arguments);
}

APART static float *tile(void) {
  float *volatile fresh = malloc(32 * sizeof(float));
  for (int i = 0; i < 4; i++) fresh[16 + i] = i + 1;
  return fresh + 16;
}

static void undefined_operands(void) {
  float result[8];
  roots(result, tile());
  if (result[3] != 2) abort();
  if (result[5] > 1) sink = 1; // @uninitialized
  others(result, tile());
  if (!(result[3] > 0)) abort();
  if (result[6] > 1) sink = 2; // @uninitialized
  float sine, cosine;
  sincosf(tile()[7], &sine, &cosine);
  if (cosine > 0) sink = 3; // @uninitialized
  if (tile()[7] > 1) sink = sqrt(large) > 0; // @uninitialized
}

static void overflows(void) {
  snprintf(text, sizeof text, "%d %d %d %d %d %d %*d %lld %g", 1, 2, 3, 4, 5, 6, 2, 7, 8LL, large * large); // @numeric
  snprintf(text, sizeof text, "%d %g", 1, (double)(huge * huge)); // @numeric
  snprintf(text, sizeof text, "%g", (double)huge); // @numeric
  snprintf(text, sizeof text, "%Lg", huge * huge); // @numeric
  snprintf(text, sizeof text, "%Lg %g", huge, zero / zero); // @numeric
  __snprintf_chk(text, sizeof text, 1, sizeof text, "%g", large * 1e10); // @numeric
  snprintf(text, sizeof text, "%3$*2$g %1$Lg", huge, 4, large * 1e20); // @numeric
  note("%s %g", "sum", large / zero);
  snprintf(text, sizeof text, "%g %g %g", (double)(1 / (huge * huge)), exp(-large * large), large - INFINITY);
}

int main(void) {
  undefined_operands();
  overflows();
}
