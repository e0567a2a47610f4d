// Recursion and calls through pointers: the shape of control code.
#include "../runtime.h"
typedef struct Node { struct Node *left, *right; uint32_t (*apply)(uint32_t, uint32_t); uint32_t leaf; } Node;
enum { DEPTH = 10 };
static Node nodes[2 << DEPTH];
static int used;

static uint32_t add(uint32_t a, uint32_t b) { return a + b; }
static uint32_t mix(uint32_t a, uint32_t b) { return a * 31 + (b >> 3); }
static uint32_t flip(uint32_t a, uint32_t b) { return a ^ ~b; }

static Node *grow(int depth, uint32_t *seed) {
  static uint32_t (*const operators[])(uint32_t, uint32_t) = {add, mix, flip};
  Node *node = &nodes[used++];
  node->leaf = next_random(seed);
  if (depth > 0) {
    node->apply = operators[node->leaf % 3];
    node->left = grow(depth - 1, seed);
    node->right = grow(depth - 1, seed);
  }
  return node;
}

static uint32_t evaluate(const Node *node, uint32_t x) {
  return node->apply ? node->apply(evaluate(node->left, x), evaluate(node->right, x + 1)) : node->leaf + x;
}

uint64_t workload(void) {
  uint32_t seed = 7;
  const Node *root = grow(DEPTH, &seed);
  uint64_t hash = 0;
  for (uint32_t x = 0; x < 10000 * SCALE; x++) hash = hash * 33 + evaluate(root, x);
  return hash;
}
