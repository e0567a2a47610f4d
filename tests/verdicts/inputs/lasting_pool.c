// Workers that wait for jobs for ever, in the way that WAIT chooses. A constructor starts them if EARLY is defined.
#include <kscript.h>
#include <pthread.h>
#include <riscv_vector.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

sem_t work, done;
int total;

static void blocking(void) { sem_wait(&work); }
static void spinning(void) { while (sem_trywait(&work)) {} }
static void sleeping(void) { while (sem_trywait(&work)) usleep(500); }

static void timed(void) {
  struct timespec until;
  do clock_gettime(CLOCK_REALTIME, &until), until.tv_sec++;
  while (sem_timedwait(&work, &until));
}

static void *worker(void *unused) {
  for (;;) WAIT(), total += 7, sem_post(&done);
}

#ifdef EARLY
__attribute__((constructor))
#endif
static void start(void) {
  static pthread_t thread;
  if (!thread) sem_init(&work, 0, 0), sem_init(&done, 0, 0), pthread_create(&thread, 0, worker, 0);
}

KS_KERNEL int submit(void) {
  if (ks_core_id() == 0) start(), sem_post(&work), sem_wait(&done);
  ks_barrier();
  return total + 100 * ks_core_count();
}

KS_KERNEL void wait_for_nothing(void) { start(), sem_wait(&done); }

KS_KERNEL int race_with_the_worker(void) {
  sem_post(&work);
  int early = total;
  sem_wait(&done);
  return early;
}

KS_KERNEL int first_lane(vint32m1_t lanes) { return __riscv_vmv_x(lanes); }
