// Threads that are limited to one of four processors.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>
static void *where(void *out) { *(int *)out = sched_getcpu(); return 0; }
static cpu_set_t only(int processor) { cpu_set_t set; CPU_ZERO(&set); CPU_SET(processor, &set); return set; }
int main(void) {
  cpu_set_t two = only(2), three = only(3), missing = only(9), mask;
  int child, pinned;
  pthread_t thread;
  pthread_attr_t attributes;
  sched_setaffinity(0, sizeof two, &two);
  pthread_create(&thread, 0, where, &child), pthread_join(thread, 0);
  pthread_attr_init(&attributes), pthread_attr_setaffinity_np(&attributes, sizeof three, &three);
  pthread_create(&thread, &attributes, where, &pinned), pthread_join(thread, 0);
  int refused = sched_setaffinity(0, sizeof missing, &missing) == -1;
  sched_getaffinity(0, sizeof mask, &mask);
  printf("main %d, child %d, pinned %d, mask %d of %ld, refused %d\n", sched_getcpu(), child, pinned, CPU_COUNT(&mask),
         sysconf(_SC_NPROCESSORS_CONF), refused);
}
