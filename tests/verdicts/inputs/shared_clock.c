// The `time` CSR is one clock for all threads, and it runs on through a sleep.
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static unsigned long now(void) {
  unsigned long time;
  __asm__ volatile("rdtime %0" : "=r"(time));
  return time;
}

static void *work(void *times) {
  ((unsigned long *)times)[0] = now();
  for (volatile int i = 0; i < 100000; i++) {}
  ((unsigned long *)times)[1] = now();
  return 0;
}

int main(void) {
  pthread_t thread;
  unsigned long before = now(), within[2];
  pthread_create(&thread, 0, work, within);
  pthread_join(thread, 0);
  unsigned long after = now();
  sleep(2);
  printf("%d %d %d %lu\n", before < within[0], within[0] < within[1], within[1] < after, (now() - after) / 1000000000);
}
