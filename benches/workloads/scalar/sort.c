// Heap sort: loads, stores and branches that are hard to predict.
#include "../runtime.h"
enum { N = 1 << 15 };
static uint32_t keys[N];

static void sift_down(uint32_t *heap, int root, int size) {
  for (int child; (child = 2 * root + 1) < size; root = child) {
    if (child + 1 < size && heap[child] < heap[child + 1]) child++;
    if (heap[root] >= heap[child]) return;
    uint32_t swap = heap[root];
    heap[root] = heap[child];
    heap[child] = swap;
  }
}

uint64_t workload(void) {
  uint32_t seed = 1;
  uint64_t hash = 0;
  for (int round = 0; round < 60 * SCALE; round++) {
    for (int i = 0; i < N; i++) keys[i] = next_random(&seed);
    for (int i = N / 2; i-- > 0;) sift_down(keys, i, N);
    for (int end = N - 1; end > 0; end--) {
      uint32_t top = keys[0];
      keys[0] = keys[end];
      keys[end] = top;
      sift_down(keys, 0, end);
    }
    hash = checksum(hash, keys, 256);
  }
  return hash;
}
