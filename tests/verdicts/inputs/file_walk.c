// Makes random calls on the files in `m`, from the seed in its argument. It prints what a native build prints.
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const PATHS[] = {"m/f", "m/g", "m/h", "m/l", "m/k", "m/d", "m/n", "m/d/f", "m/d/e", "m/d/n", "m/n/f", "m/n/e", "m/d/e/f"};
static const int FLAGS[] = {O_RDONLY, O_RDWR, O_RDWR, O_WRONLY | O_APPEND, O_RDWR | O_CREAT, O_RDWR | O_TRUNC, O_RDWR | O_CREAT | O_EXCL};
static unsigned long state;

static unsigned below(unsigned limit) {
  state = state * 6364136223846793005 + 1442695040888963407;
  return (state >> 33) % limit;
}

static long digest(const char *bytes, long count) {
  unsigned sum = count;
  for (long i = 0; i < count; i++) sum = sum * 31 + (unsigned char)bytes[i];
  return count < 0 ? count : sum;
}

static long list(const char *path) {
  DIR *folder = opendir(path);
  if (!folder) return -1;
  long sum = 0;
  for (struct dirent *entry; (entry = readdir(folder));) sum += entry->d_name[0] * entry->d_type;
  closedir(folder);
  return sum;
}

int main(int argc, char **argv) {
  int fds[3] = {-1, -1, -1};
  state = atoi(argv[1]);
  for (int step = 0; step < 400; step++) {
    const char *path = PATHS[below(13)], *other = PATHS[below(13)];
    int call = below(16), *fd = &fds[below(3)], offset = below(40), size = 1 + below(20), flags = FLAGS[below(7)];
    char bytes[64];
    struct stat about;
    long result;
    for (int i = 0; i < 64; i++) bytes[i] = step + i;
    switch (call) {
    case 0: case 1: case 2:
      if ((result = open(path, flags, 0644)) < 0) break;
      fstat(result, &about);
      if (S_ISDIR(about.st_mode)) close(result);
      else close(*fd), *fd = result;
      result = 0;
      break;
    case 3: result = write(*fd, bytes, size); break;
    case 4: result = pwrite(*fd, bytes, size, offset); break;
    case 5: result = digest(bytes, read(*fd, bytes, size)); break;
    case 6: case 7: result = digest(bytes, pread(*fd, bytes, 64, offset / 4)); break;
    case 8: result = ftruncate(*fd, offset); break;
    case 9: result = below(2) ? unlink(path) : truncate(path, offset); break;
    case 10: result = below(2) ? rmdir(path) : mkdir(path, 0755); break;
    case 11: case 12: result = renameat2(AT_FDCWD, path, AT_FDCWD, other, below(3)); break;
    case 13: result = stat(path, &about) ? -1 : S_ISDIR(about.st_mode) ? 1000 : about.st_size; break;
    case 14: result = lseek(*fd, 0, SEEK_END); break;
    default: result = list(below(4) ? path : "m");
    }
    printf("%d: call %d on %s and %s gives %ld\n", step, call, path, other, result < 0 ? -errno : result);
  }
}
