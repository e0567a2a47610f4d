// Ways of sharing a variable between two threads. The argument chooses one. Those that start with "bad" are races.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int datum, seen, total;
volatile int ready, level;
_Atomic char tally;
_Atomic short halves[2];
atomic_int gate, progress;
atomic_flag busy;
char text[64] = "a";
pthread_rwlock_t guard = PTHREAD_RWLOCK_INITIALIZER;

static int peek(volatile int *where) { return *where; }
static int doubled(int value) { return 2 * value; }

static void fence_then_signal(void) {
  datum = 1;
  atomic_thread_fence(memory_order_release);
  ready = 1;
}

static void fence_then_use(void) {
  atomic_thread_fence(memory_order_acquire);
  seen = datum;
}

static void polls_with_while(int first) {
  if (first) return fence_then_signal();
  while (!ready) {}
  fence_then_use();
}

static void polls_with_for(int first) {
  if (first) return fence_then_signal();
  for (; ready == 0;) {}
  fence_then_use();
}

static void polls_with_goto(int first) {
  if (first) return fence_then_signal();
again:
  if (ready != 1) goto again;
  fence_then_use();
}

static void polls_through_a_helper(int first) {
  if (first) return fence_then_signal();
  for (;;)
    if (peek(&ready)) break;
  fence_then_use();
}

static void counts_in_bytes(int first) {
  for (int round = 0; round < 20; round++) tally++, halves[first] += tally;
}

static void swaps_in_a_loop(int first) {
  int old = total;
  while (!__atomic_compare_exchange_n(&total, &old, old + first + 1, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {}
}

static void spins_on_a_flag(int first) {
  while (atomic_flag_test_and_set(&busy)) {}
  total += first;
  atomic_flag_clear(&busy);
}

static void prints_its_own_text(int first) {
  char own[16];
  snprintf(own, sizeof own, "%d %s", first, text);
  printf("%d %s\n", atoi(own), own);
}

static void bad_through_a_helper(int first) {
  if (first) datum = doubled(21);
  else seen = doubled(datum);
}

static void bad_volatile_in_a_loop(int first) {
  int round = 0;
  while (round++ < 4) if (first) level = round; else seen += level;
}

static void bad_store_after_a_fence(int first) {
  atomic_thread_fence(memory_order_release);
  datum = first;
}

static void bad_volatile_hand_over(int first) {
  if (first) {
    *(volatile int *)&datum = 1;
    ready = 1;
  } else {
    while (!ready) {}
    seen = *(volatile int *)&datum;
  }
}

static void bad_write_under_a_read_lock(int first) {
  pthread_rwlock_rdlock(&guard);
  total += first + 1;
  pthread_rwlock_unlock(&guard);
}

static void bad_text_in_one_buffer(int first) { snprintf(text, sizeof text, "%d", first); }

static void bad_text_that_is_printed(int first) {
  if (first) text[0] = 'b';
  else printf("[%s]\n", text);
}

static void bad_scan_into_one_number(int first) { sscanf(first ? "1" : "2", "%d", &datum); }

static void bad_beside_a_librarys_lock(int first) {
  if (first) datum = 1;
  fclose(fopen("/dev/null", "r"));
  if (!first) seen = datum;
}

static void bad_hand_over_before_another(int first) {
  if (first) {
    *(volatile int *)&datum = 1;
    atomic_store_explicit(&gate, 1, memory_order_relaxed);
    atomic_store_explicit(&progress, 1, memory_order_release);
  } else {
    while (!atomic_load_explicit(&gate, memory_order_acquire)) {}
    total = atomic_load_explicit(&progress, memory_order_relaxed);
    seen = *(volatile int *)&datum;
  }
}

#define WAY(name) {#name, name}
static const struct { const char *text; void (*run)(int); } ways[] = {
    WAY(polls_with_while), WAY(polls_with_for), WAY(polls_with_goto), WAY(polls_through_a_helper),
    WAY(counts_in_bytes), WAY(swaps_in_a_loop), WAY(bad_through_a_helper), WAY(bad_volatile_in_a_loop),
    WAY(bad_store_after_a_fence), WAY(bad_volatile_hand_over), WAY(bad_write_under_a_read_lock),
    WAY(spins_on_a_flag), WAY(prints_its_own_text), WAY(bad_text_in_one_buffer), WAY(bad_text_that_is_printed),
    WAY(bad_scan_into_one_number), WAY(bad_beside_a_librarys_lock), WAY(bad_hand_over_before_another),
};

static void *second(void *run) {
  ((void (*)(int))run)(0);
  return 0;
}

int main(int count, char **words) {
  for (int way = 0; count > 1; way++)
    if (!strcmp(words[1], ways[way].text)) {
      pthread_t thread;
      pthread_create(&thread, 0, second, ways[way].run);
      ways[way].run(1);
      return pthread_join(thread, 0);
    }
  return 2;
}
