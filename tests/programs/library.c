// The C library at work, with loops that a compiler can vectorise.
#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static int by_value(const void *a, const void *b) { return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b); }

static void numbers(void) {
  enum { N = 1003 };
  static int keys[N], order[N];
  static float x[N], y[N];
  static uint8_t pixels[3 * N];
  uint32_t state = 1;
  for (int i = 0; i < N; i++) keys[i] = (int)((state = state * 1664525 + 1013904223) >> 8) - (1 << 23), order[i] = i * 7 % N;
  for (int i = 0; i < N; i++) x[i] = keys[i] / 4096.0f;
  for (int i = 0; i < N; i++) y[i] = x[order[i]] > 0 ? x[i] * 0.5f : fabsf(x[i]) / 3;
  for (int i = 0; i < 3 * N; i++) pixels[i] = keys[i / 3] >> i % 3;
  int64_t grey = 0, largest = 0;
  for (int i = 0; i < N; i++) grey += (pixels[3 * i] * 77 + pixels[3 * i + 1] * 150 + pixels[3 * i + 2] * 29) >> 8;
  for (int i = 0; i < N; i++) largest = (int)y[i] > largest ? (int)y[i] : largest;
  qsort(keys, N, sizeof *keys, by_value);
  printf("%lld %lld %d %a\n", (long long)grey, (long long)largest, keys[N / 2], y[N - 1]);
  printf("%.17g %.17g %.9g %Lg\n", pow(x[1], 3), sin(x[2]), tanhf(x[3] / 2048), 1.0L / 3);
  volatile double third = 1, three = 3;
  feclearexcept(FE_ALL_EXCEPT);
  fesetround(FE_UPWARD);
  third /= three;
  fesetround(FE_TONEAREST);
  printf("%a %d\n", third, fetestexcept(FE_ALL_EXCEPT) == FE_INEXACT);
}

static void memory(void) {
  size_t total = 0;
  char *block = NULL;
  for (size_t size = 1; size < 8 << 20; size *= 3) {
    block = realloc(block, size);
    total += size > 1 ? block[size / 3 - 1] : 0;
    memset(block, (int)(size % 100), size);
  }
  free(block);
  char *pages = mmap(NULL, 3 << 12, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  pages[0] = pages[2 << 12] = 5;
  int unmapped = munmap(pages + (1 << 12), 1 << 12), protected = mprotect(pages, 1 << 12, PROT_READ);
  printf("%zu %d %d %d\n", total, unmapped, protected, pages[0] + pages[2 << 12]);
}

static void files(void) {
  char line[64] = "";
  mkdir("made", 0777);
  FILE *file = fopen("made/first", "w+");
  fprintf(file, "one\ntwo\n");
  fseek(file, 4, SEEK_SET);
  printf("%s", fgets(line, sizeof line, file));
  fclose(file);
  rename("made/first", "made/second");
  file = fopen("made/second", "a");
  fputs("three\n", file);
  fclose(file);
  struct stat status;
  int fd = open("made/second", O_RDONLY), copy = dup(fd);
  fstat(fd, &status);
  lseek(copy, 8, SEEK_SET);
  printf("%ld %d %.5s\n", (long)status.st_size, S_ISREG(status.st_mode), read(fd, line, 5) == 5 ? line : "short");
  printf("%.3s\n", (char *)mmap(NULL, 14, PROT_READ, MAP_PRIVATE, fd, 0));
  char *late = mmap(NULL, 14, PROT_NONE, MAP_PRIVATE, fd, 0);
  mprotect(late, 14, PROT_READ);
  madvise(late, 14, MADV_DONTNEED);
  struct stat same, other;
  stat("./made/../made/second", &same), stat("input", &other);
  printf("%.3s %d %d %d\n", late, same.st_ino == status.st_ino, other.st_ino == status.st_ino, open("input/", O_RDONLY));
  printf("%d %d\n", fchmod(fd, 0600), truncate("made/second", 2) ? -1 : (int)lseek(fd, 0, SEEK_END));
  DIR *folder = opendir("made");
  for (struct dirent *entry; (entry = readdir(folder));)
    if (entry->d_name[0] != '.') puts(entry->d_name);
  printf("%s\n", rmdir("made") ? strerror(errno) : "removed");
  printf("%d\n", unlink("made/second") + rmdir("made"));
  printf("%s\n", fopen("made/second", "r") ? "opened" : strerror(errno));
}

static void at_exit(void) { puts("exiting"); }

int main(int count, char **arguments) {
  static jmp_buf back;
  for (int i = 1; i < count; i++) printf("[%s]", arguments[i]);
  printf(" %s\n", getenv("GREETING"));
  for (int letter; (letter = getchar()) != EOF;) putchar(toupper(letter));
  numbers();
  memory();
  files();
  struct timespec before, after;
  clock_gettime(CLOCK_MONOTONIC, &before);
  usleep(20000);
  clock_gettime(CLOCK_MONOTONIC, &after);
  printf("%d\n", (after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec >= 20000000);
  signal(SIGUSR1, SIG_IGN);
  printf("%d\n", raise(SIGUSR1));
  atexit(at_exit);
  if (!setjmp(back)) longjmp(back, 1);
  fputs("to standard error\n", stderr);
  return 7;
}
