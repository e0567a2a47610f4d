// Kinds of work whose cost could jump, or grow faster than the work. Arguments: MODE COUNT.
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// A watchpoint can be set on the first word, while the stores go to the second.
_Alignas(16) volatile long words[2];

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_t threads[1000];
long rounds, total;

static void *count_under_lock(void *unused) {
    for (long i = 0; i < rounds; i++) {
        pthread_mutex_lock(&mutex);
        total++;
        pthread_mutex_unlock(&mutex);
    }
    return unused;
}

// The compiler makes vector code of this.
static void *scale_floats(void *unused) {
    float *values = calloc(4096, sizeof *values);
    for (long round = 0; round < rounds; round++)
        for (int i = 0; i < 4096; i++) values[i] = values[i] * 0.5f + (float)i;
    return values[9] > 0 ? values : unused;
}

static void run_threads(void *(*work)(void *), long count, long each) {
    rounds = each;
    for (long i = 0; i < count; i++) pthread_create(&threads[i], 0, work, 0);
    for (long i = 0; i < count; i++) pthread_join(threads[i], 0);
}

static void store(volatile long *word, long count) {
    for (long i = 0; i < count; i++) *word = i;
}

static void store_beside_code(long count) {
    unsigned *page = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    page[0] = 0x8067; // ret
    __builtin___clear_cache((char *)page, (char *)(page + 1));
    ((void (*)(void))page)();
    store((long *)page + 64, count);
}

static void read_file(const char *path) {
    static char buffer[1 << 16];
    int file = open(path, O_RDONLY);
    if (file < 0) exit(1);
    while (read(file, buffer, sizeof buffer) > 0) continue;
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    const char *mode = argv[1];
    long count = atol(argv[2]);
    volatile char *block = 0;
    if (!strcmp(mode, "realloc"))
        for (long i = 1; i <= count; i++) (block = realloc((char *)block, i * 4096))[i * 4096 - 1] = 1;
    if (!strcmp(mode, "mappings"))
        for (long i = 0; i < count; i++) (block = malloc(200000))[0] = 1;
    if (!strcmp(mode, "threads")) run_threads(count_under_lock, count, 100);
    if (!strcmp(mode, "vectors")) run_threads(scale_floats, 4, count);
    if (!strcmp(mode, "store")) store(&words[1], count);
    if (!strcmp(mode, "store-beside-code")) store_beside_code(count);
    if (!strcmp(mode, "read")) read_file(argv[2]);
    puts("done");
}
