// Prints the same on the device as with the host's C library.
// build: printf.elf -w
int printf(const char *format, ...);

int main(void) {
  static const char *const integers[] = {"%d",  "%5d",  "%-5d", "%05d", "%+d",   "% d",   "%.3d",  "%8.3d", "%.0d", "%u",  "%x",
                                         "%#x", "%#X",  "%o",   "%#o",  "%#.0o", "%#08x", "%-+6i", "%hhd",  "%hhu", "%hd", "%hx"};
  static const int values[] = {0, 1, -1, 42, 300, -70000, 2147483647, -2147483647 - 1};
  for (unsigned i = 0; i < sizeof integers / sizeof *integers; i++) {
    for (unsigned j = 0; j < sizeof values / sizeof *values; j++) printf(integers[i], values[j]), printf("|");
    printf("\n");
  }
  static const char *const floats[] = {"%f", "%.0f", "%#.0f", "%10.2f", "%-10.2f", "%+010.3f", "%.20f", "%e",   "%.0e", "%E",
                                       "%g", "%.3g", "%.0g",  "%#g",    "%G",      "%012g",    "%a",    "%.2a", "%A",   "%lf"};
  static const double reals[] = {0, -0.0, 0.5, 1.5, 2.5, -1234.5678, 0.1, 1e-4, 9.9999e-5, 999999.4, 1e6, 1e100, 1e-300, __builtin_inf()};
  for (unsigned i = 0; i < sizeof floats / sizeof *floats; i++) {
    for (unsigned j = 0; j < sizeof reals / sizeof *reals; j++) printf(floats[i], reals[j]), printf("|");
    printf("\n");
  }
  printf("%lld %llu %zu %lx %jd\n", -1ll << 62, ~0ull, sizeof(long long), 0x123456789abcl, -5ll);
  printf("[%s] [%8s] [%-8s] [%.2s] [%c] [%3c] [%%] [%*d] [%*d] [%.*f] [%.*f]\n", "caf\xc3\xa9", "ab", "ab", "abc", 'x', 'y', 4, 7, -4, 7, 2, 3.14159, -1, 2.5);
  printf("%d %f %d %f %d %f %d %f %d %s\n", 1, 2.0, 3, 4.0, 5, 6.0, 7, 8.0, 9, "on the stack");
  return printf("%5d\n", 1);
}
