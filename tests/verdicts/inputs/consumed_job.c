// It removes its input, and does nothing without it. Only the optimised build then overruns `g`.
#include <stdio.h>
int g[2];
int main(int argc, char **argv) {
  if (remove("m/job")) return 0;
#ifdef __OPTIMIZE__
  ((volatile int *)g)[argc + 1] = 1;
#endif
}
