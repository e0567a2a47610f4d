// The bugs of programs that have a C library, as tests/kernels/bugs.c has those of kernels. The first argument names
// the case, and a second fixes it.
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KERNEL(name) __attribute__((noinline)) static void name(int fixed)

static int *volatile escaped;
static int total, slots[4];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t semaphore;

static void on_threads(void *(*work)(void *), long first) {
  pthread_t threads[3];
  for (long i = 0; i < 3; i++) pthread_create(&threads[i], NULL, work, (void *)(first + 2 * i));
  for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
}

KERNEL(block_is_overrun) {
  volatile int *block = malloc(6 * sizeof *block);  //?
  for (int i = 0; i < 6 + !fixed; i++) block[i] = i;  //! out-of-bounds
}

KERNEL(copy_overruns_a_block) {
  char *volatile block = malloc(5 + fixed), *volatile text = "hello";  //?
  strcpy(block, text);  //! out-of-bounds
}

KERNEL(freed_block_is_read) {
  escaped = calloc(40, sizeof(int));
  if (!fixed) free(escaped);  //?
  total = escaped[20];  //! use-after-free
}

//: stop=fault
KERNEL(large_freed_block_is_read) {
  escaped = calloc(1 << 22, sizeof(int));
  if (!fixed) free(escaped);  //?
  total = escaped[2000];  //! use-after-free
}

KERNEL(moved_block_is_read) {
  int *volatile old = calloc(8, sizeof(int));
  escaped = malloc(32);
  int *volatile moved = realloc(old, 4000);  //?
  total = (fixed ? moved : old)[7];  //! use-after-free
}

//: stop=fault
KERNEL(block_is_freed_again) {
  escaped = malloc(16);
  free(escaped);  //?
  if (!fixed) free(escaped);  //! use-after-free
}

KERNEL(new_block_is_printed) {
  escaped = malloc(64);  //?
  escaped[fixed ? 9 : 8] = 1;
  printf("%d\n", escaped[9]);  //! uninitialized
}

KERNEL(nan_is_printed) {
  volatile double zero = fixed;
  volatile double ratio = zero / zero;  //! numeric
  printf("%d %f\n", fixed, ratio);  //?
}

KERNEL(counter_has_no_lock) { void *count(void *); on_threads(count, fixed); }
void *count(void *which) {
  // Neither the stream's lock nor the allocator's orders the threads.
  puts("counting");
  free(escaped ? NULL : malloc(8));
  if ((long)which & 1) pthread_mutex_lock(&mutex);
  total++;  //! race
  if ((long)which & 1) pthread_mutex_unlock(&mutex);
  puts("counted");
  return NULL;
}

KERNEL(first_thread_ends_before_the_second_starts) {
  void *bump(void *);
  pthread_t first, second;
  pthread_create(&first, NULL, bump, NULL);
  if (fixed) pthread_join(first, NULL);
  usleep(1000);
  pthread_create(&second, NULL, bump, NULL);
  pthread_join(second, NULL);
}
void *bump(void *unused) {
  total++;  //! race
  return unused;
}

KERNEL(string_has_no_end) {
  char *volatile text = malloc(5 + fixed);  //?
  memcpy(text, "hello", 5);
  if (fixed) text[5] = 0;
  total = strlen(text);  //! out-of-bounds
}

static void *hand_over(void *block) {
  __atomic_store_n((int *)block, 1, __ATOMIC_RELEASE);
  return NULL;
}

KERNEL(flag_is_freed_by_its_reader_and_stacks_are_used_again) {
  for (int round = 0; round < 20; round++) {
    pthread_t thread;
    int *block = calloc(1, sizeof *block);
    pthread_create(&thread, NULL, hand_over, block);
    pthread_detach(thread);
    while (!__atomic_load_n(block, __ATOMIC_ACQUIRE)) {}
    free(block);
  }
  printf("%2$s %1$d\n", total, "by position");
}

static void *cooperate(void *which) {
  long me = (long)which / 2;
  int *own = malloc(4000);
  slots[me] = own[5] = me;
  pthread_barrier_wait(&barrier);
  sem_wait(&semaphore);
  total += slots[(me + 1) % 3] + own[5];
  sem_post(&semaphore);
  pthread_mutex_lock(&mutex);
  while (slots[3] != me) pthread_cond_wait(&changed, &mutex);
  slots[3]++;
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&mutex);
  printf("%ld\n", me);
  free(own);
  return NULL;
}

KERNEL(threads_use_the_librarys_own_means) {
  pthread_barrier_init(&barrier, NULL, 3);
  sem_init(&semaphore, 0, 1);
  for (int round = 0; round < 3; round++, slots[3] = 0) on_threads(cooperate, 0);
  printf("%d\n", total);
}

static int compare(const void *a, const void *b) { return *(const char *)a - *(const char *)b; }

KERNEL(strings_end_within_a_word) {
  for (int length = 1; length < 40; length++) {
    char *exact = malloc(length + 1), roomy[64], *twin;
    memset(exact, 'a' + length % 7, length);
    exact[length] = 0;
    twin = strdup(strcpy(roomy + length % 8, exact));
    for (char *text = exact; text; text = text == exact ? roomy + length % 8 : NULL) {
      total += strlen(text) + strcmp(text, twin) + !strchr(text, 'z') + !strrchr(text, 'z') + !strstr(text, "xy");
      total += strnlen(text, 50) + strncmp(text, twin, 50) + memcmp(text, twin, length) + !memchr(text, 0, 50);
      total += strspn(text, "ab") + strcspn(text, "yz") + strcasecmp(text, twin) + atoi(text);
      qsort(text, length, 1, compare);
      printf("%s %.3s %g %d\n", text, text, log(length), total);
    }
    exact = realloc(exact, 3 * length + 200);
    total += strlen(strcat(exact, twin));
    free(exact), free(twin);
  }
}

int main(int count, char **words) {
#define CASE(name) if (strcmp(words[1], #name) == 0) name(count > 2);
  CASE(block_is_overrun) CASE(copy_overruns_a_block) CASE(freed_block_is_read) CASE(large_freed_block_is_read)
  CASE(moved_block_is_read) CASE(block_is_freed_again) CASE(new_block_is_printed) CASE(nan_is_printed)
  CASE(counter_has_no_lock) CASE(threads_use_the_librarys_own_means) CASE(strings_end_within_a_word)
  CASE(first_thread_ends_before_the_second_starts) CASE(string_has_no_end)
  CASE(flag_is_freed_by_its_reader_and_stacks_are_used_again)
}
