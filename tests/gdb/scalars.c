// C as an optimiser takes it apart: inlining, split structs, dead arguments, tail calls and recursion.
#include <stdbool.h>
#include <stdint.h>

#include "start.h"

#define OUT_OF_LINE __attribute__((noinline))

enum Mode { ADD, SCALE = 4, CLAMP = -1 };
struct Range { int low, high; };
struct Flags { unsigned level : 3; int bias : 6; bool on : 1; };
union Word { float real; uint32_t bits; };

volatile int sink;
int table[6] = {3, -1, 4, -1, 5, 9};

static inline int clamp(int value, struct Range range) {
  if (value < range.low) return range.low;
  if (value > range.high) return range.high;
  return value;
}

static inline int apply(enum Mode mode, int a, int b) {
  struct Range range = {-b, a + 20};
  switch (mode) {
    case ADD:
      return clamp(a + b, range);
    case SCALE:
      return clamp(a * b, range) + 1;
    default:
      sink = a;
      return clamp(sink, range);
  }
}

OUT_OF_LINE void report(int value) { sink = value; }

OUT_OF_LINE int forgets(int first, long second, double third) {
  report(first + (int)second);
  report((int)third);
  return sink;
}

OUT_OF_LINE int hands_on(int value) {
  report(value);
  return forgets(7, 1L << 33, 2.5);
}

OUT_OF_LINE unsigned gcd(unsigned a, unsigned b) {
  if (b == 0) return a;
  unsigned rest = a % b;
  unsigned result = gcd(b, rest);
  report((int)rest);
  return result;
}

OUT_OF_LINE float weigh(const int *values, int count, float weight) {
  float total = 0;
  for (int i = 0; i < count; i++) {
    union Word word = {.real = (float)values[i] * weight};
    word.bits &= 0x7fffffff;
    total += word.real;
  }
  return total;
}

OUT_OF_LINE int unpack(struct Flags flags, int8_t small, uint16_t wide) {
  int sum = flags.level + flags.bias;
  if (flags.on) {
    int sum = small * wide;
    report(sum);
  }
  return sum;
}

int work(void) {
  int total = 0;
  for (int i = 0; i < 3; i++) {
    enum Mode mode = i == 0 ? ADD : i == 1 ? SCALE : CLAMP;
    int step = apply(mode, table[i], table[i + 3]);
    total += step;
    report(total);
  }
  total += forgets(total, -5, 0.25);
  total += forgets(11, table[2], 8.0);
  total += hands_on(total);
  total += (int)gcd(table[5] * 4, 21);
  total += (int)weigh(table, table[0], 0.5f);
  struct Flags flags = {5, -9, true};
  total += unpack(flags, -3, 40000);
  report(total);
  return 0;
}
