// Built with -msave-restore, `mid` calls millicode through t0. Its inclusive count takes that in.
volatile int sink;

__attribute__((noinline)) int leaf(int v) {
  sink = v;
  return v + 1;
}

__attribute__((noinline)) int mid(int v) {
  int a = leaf(v);
  int b = leaf(a);
  return a * b + v;
}

int main(void) {
  int s = 0;
  for (int i = 0; i < 1000; i++) s += mid(i);
  sink = s;
  return 0;
}
