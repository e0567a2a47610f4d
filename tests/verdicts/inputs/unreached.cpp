// A comment at the end of a line gives how often it runs at -O0, or `none` if it has no code of its own.
#include <cstdlib>

struct Guard {
  ~Guard() { total++; } // 1
  static inline int total;
};

static int never(int x) {
  return x + 1; // 0
}

static inline __attribute__((always_inline)) int twice(int x) {
  return 2 * x; // 3
}

static bool fails(int x) { throw x; }

int main(int count, char **) {
  int sum = 0;
  auto unused = [&](int x) {
    return never(x); // 0
  };
  if (count == 1) { // 1
    Guard guard;
    sum = 1;
  } else if (count == 2) { // 0
    sum = unused(2); // 0
  } else { // none
    sum = 3; // 0
  }
  for (int i = 0;; i++) {
    if (i == 3) { // 4
      break; // 1
    } else sum += twice(i); // 3
  }
  for (int i = 0;; i++) {
    if (i < 2) { // 3
      sum++;
    } else break; // 1
  }
  if (sum) { // 1
    sum++;
  } else sum--; // 0
  try {
    if (fails(sum)) sum++; // 1
  } catch (long) {
    sum = 0; // 0
  } catch (int) {
    sum = 0; // 1
  }
  if (sum == 0) std::exit(0);
  return 1; // 0
}
