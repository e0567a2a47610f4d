// Reads a file through shared mappings while it changes the file in other ways.
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
static volatile char *first, *second;
static void show(const char *when) { printf("%s: %d %d %d %d\n", when, first[0], first[5], first[4099], second[3]); }
int main(void) {
  int fd = open("m/f", O_RDWR), ok = !ftruncate(fd, 8192);
  first = mmap(0, 8192, PROT_READ, MAP_SHARED, fd, 0), second = mmap(0, 4096, PROT_READ, MAP_SHARED, fd, 4096);
  ok &= pwrite(fd, "abcdefgh", 8, 4092) == 8, show("across two pages");
  close(fd);
  for (int i = 0; i < 40; i++) close(open("m/d/f", O_RDONLY));
  fd = open("m/h", O_RDWR);
  mprotect((void *)first, 4096, PROT_NONE), ok &= write(fd, "ABCDEF", 6) == 6, mprotect((void *)first, 4096, PROT_READ);
  show("through another name");
  ok &= !ftruncate(fd, 3) && !ftruncate(fd, 8192), show("cut and grown");
  ok &= pwrite(open("m/h", O_WRONLY | O_TRUNC), "z", 1, 4099) == 1, show("opened afresh");
  unlink("m/f"), ok &= write(open("m/f", O_WRONLY | O_CREAT, 0644), "others", 6) == 6, show("another file of its name");
  return !ok;
}
