// Calls whose flags or spelling decide whether a file survives. It prints what a native build prints.
// The folder `m` has the files `f` and `d/f`, the folder `d/e`, and the links `l` to `f` and `k` to `d/e`.
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define TRY(call) printf("%s: %s\n", #call, (long)(call) == -1 ? strerror(errno) : "ok")
#define RENAME(from, to, flags) renameat2(AT_FDCWD, from, AT_FDCWD, to, flags)

static void make(const char *path, const char *text) {
  int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
  if (write(fd, text, strlen(text)) < 0) perror(path);
  close(fd);
}

static void show(const char *path) {
  char text[64];
  int fd = open(path, O_RDONLY), size = read(fd, text, sizeof text);
  printf("  holds `%.*s`\n", size < 0 ? 0 : size, text);
  close(fd);
}

static int erase(const char *path, const struct stat *about, int type, struct FTW *walk) { return remove(path); }

int main(void) {
  TRY(chdir("m"));
  make("a", "AAAA");
  make("b", "B");
  TRY(RENAME("b", "a", RENAME_NOREPLACE));
  TRY(RENAME("b", "a", RENAME_NOREPLACE | RENAME_EXCHANGE));
  TRY(RENAME("b", "a", 1 << 9));
  show("a");
  TRY(RENAME("b", "a", RENAME_EXCHANGE));
  show("a");
  show("b");
  TRY(RENAME("b", "c", RENAME_EXCHANGE));
  TRY(RENAME("b", "c", RENAME_NOREPLACE));
  TRY(rename("a", "c/"));
  show("c");

  TRY(unlinkat(AT_FDCWD, "a", 1));
  TRY(unlink("a/"));
  TRY(unlink("missing/../a"));
  TRY(rmdir("d/e/."));
  TRY(open("l", O_WRONLY | O_TRUNC | O_NOFOLLOW));
  TRY(open("f", O_WRONLY | O_TRUNC | O_PATH));
  TRY(ftruncate(open("f", O_RDONLY | O_CREAT, 0644), 0));
  TRY(pwrite(open("f", O_WRONLY | O_APPEND), "+", 1, 0));
  show("f");
  TRY(unlink("k/../f"));
  show("f");
  show("d/f");

  make("\xfe", "one");
  make("\xff", "two");
  show("\xfe");

  char *file = mmap(0, 4096, PROT_READ, MAP_SHARED, open("f", O_RDONLY), 0);
  TRY(mprotect(file, 4096, PROT_READ | PROT_WRITE));
  TRY(mmap(0, 4096, PROT_READ, MAP_PRIVATE, open("f", O_RDONLY), 1));
  char *shared = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  *shared = 7;
  TRY(madvise(shared, 4096, MADV_DONTNEED));
  printf("  holds %d\n", *shared);

  // Removing a tree takes a link within it, and not what the link leads to.
  char target[8];
  printf("`k` leads to `%.*s`\n", (int)readlink("k", target, sizeof target), target);
  make("d/e/kept", "kept");
  TRY(nftw("k", erase, 4, FTW_DEPTH | FTW_PHYS));
  show("d/e/kept");

  // These names take several calls to list, between which they are removed.
  TRY(mkdir("many", 0755));
  for (int i = 0; i < 400; i++) {
    char name[256];
    sprintf(name, "many/%0200d", i);
    make(name, "");
  }
  DIR *folder = opendir("many");
  for (struct dirent *entry; (entry = readdir(folder));) unlinkat(dirfd(folder), entry->d_name, 0);
  TRY(rmdir("many"));

  // Descriptors and the working directory follow a folder that is renamed.
  TRY(mkdir("p", 0755) | mkdir("p/in", 0755) | mkdir("pp", 0755));
  make("p/x", "in p");
  make("p/in/x", "in p/in");
  make("pp/x", "in pp");
  int outer = open("p", O_DIRECTORY), inner = openat(outer, "in", O_DIRECTORY), beside = open("p/../pp", O_DIRECTORY);
  TRY(chdir("p/in"));
  TRY(rename("../../p/", "../../q"));
  show("x");
  TRY(mkdir("../../p", 0755));
  TRY(rename("../../q", "../../pp"));
  TRY(openat(inner, "x", O_RDONLY));
  TRY(openat(beside, "x", O_RDONLY));
  TRY(RENAME("../../q", "../../pp", RENAME_EXCHANGE));
  TRY(unlinkat(outer, "x", 0));
  TRY(renameat(beside, "x", inner, "y"));
  show("../../pp/in/y");
  int names = 0;
  for (folder = fdopendir(inner); readdir(folder);) names++;
  printf("  has %d names\n", names);
}
