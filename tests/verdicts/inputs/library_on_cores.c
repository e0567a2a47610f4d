// Correct uses of the C library, for launching on several cores. `wrong` counts what went wrong.
#include <ctype.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
int wrong, total;
__thread int own;
static int arrived;
static pthread_mutex_t mutex;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_key_t key;

static void expect(int ok) { __atomic_add_fetch(&wrong, !ok, __ATOMIC_RELAXED); }
static void add_slowly(void) { int seen = *(volatile int *)&total; for (volatile int i = 0; i < 50; i++) {} total = seen + 1; }
__attribute__((constructor)) static void prepare(void) {
  pthread_mutexattr_t kind;
  pthread_mutexattr_init(&kind), pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_RECURSIVE);
  pthread_mutex_init(&mutex, &kind), pthread_key_create(&key, 0);
}

void work(void) {
  own = __atomic_add_fetch(&arrived, 1, __ATOMIC_RELAXED);
  expect(!pthread_setspecific(key, &own));
  errno = own;
  for (volatile int i = 0; i < 5000; i++) {}
  expect(*(volatile int *)&errno == own && pthread_getspecific(key) == &own);
  expect(isalpha('a' + own) && toupper('a' + own) == 'A' + own && MB_CUR_MAX == 1);
  for (int i = 0; i < 100; i++) {
    volatile char *block = malloc(2000 + 8 * i);
    block[0] = own;
    for (int j = 0; j < 10; j++) putchar('x');
    printf("line %d\n", i % 10);
    expect(block[0] == own);
    free((void *)block);
  }
}

void lock_recursively(void) {
  for (int i = 0; i < 100; i++) {
    expect(!pthread_mutex_lock(&mutex) && !pthread_mutex_lock(&mutex));
    add_slowly();
    expect(!pthread_mutex_unlock(&mutex) && !pthread_mutex_unlock(&mutex));
  }
}

void lock_for_writing(void) {
  for (int i = 0; i < 100; i++) expect(!pthread_rwlock_wrlock(&rwlock)), add_slowly(), pthread_rwlock_unlock(&rwlock);
}
