// C++ for looking at: scopes, bases, templates and inlined calls, with and without optimisation.
// build: classes.elf -fno-rtti -fno-exceptions
// build: classes_optimised.elf -fno-rtti -fno-exceptions -O2
#include <kscript.h>

int count = 1;
volatile int sink;

namespace outer {
int count = 2, alone = 3;
namespace inner {
int count = 4;
__attribute__((noinline)) int read() { return count; }
}  // namespace inner
}  // namespace outer
namespace left { int twice = 5; }
namespace right { int twice = 6; }

enum Access { READ = 1, WRITE = 2, RUN = 4 };
enum class Order : char { Rows, Columns };

struct Top { int top = 7; };
struct Left : virtual Top { int side = 8; };
struct Right : virtual Top { int side = 9; };
struct Both : Left, Right {
  static int made;
  static constexpr int LIMIT = 10;
  int own = 11, &alias = own;
  __attribute__((noinline)) int add(int amount) {
    auto sum = [this, amount](int more) {
      return own + amount + more;
    };
    return sum(made + LIMIT);
  }
};
int Both::made = 12;

struct Matrix { int rows, columns; const float *data; };

template <typename T, int N>
struct Tile {
  T items[2][N];
  T scaled(T factor) {
    T product = items[1][N - 1] * factor;
    sink = (int)product;
    return product;
  }
};

KS_LOCAL Tile<float, 3> reals;
KS_LOCAL Tile<int, 2> wholes;

KS_KERNEL int objects(const float *x) {
  static int calls = 13;
  Both both;
  Right *base = &both;
  Matrix matrix = {2, 2, x + 5};
  Access access = Access(READ | RUN);
  Order order = Order::Columns;
  __int128 huge = -((__int128)1 << 100);
  long double wide = 1.25;
  char name[8] = "a\033[2J";
  const float *element = &reals.items[1][2], *end = x + 12;
  int (*function)() = outer::inner::read;
  swbrk();
  return function() + both.add(calls++) + base->side + matrix.rows + access + (int)order + left::twice + right::twice +
         outer::count + outer::alone + count + (int)huge + (int)wide + name[0] + (element < end);
}

__attribute__((noinline)) void note(int value) { sink = value; }

__attribute__((noinline)) int forgets(int first, int second) {
  note(first + second);
  note(0);
  return sink;
}

__attribute__((noinline)) int hands_on(int value) {
  note(value);
  return forgets(20, 22);
}

KS_KERNEL int copies(int n) {
  wholes.items[1][1] = n, reals.items[1][2] = n;
  int whole = wholes.scaled(n + 1);
  float real = reals.scaled(0.5f);
  int again = wholes.scaled(whole);
  return hands_on(again) + (int)real;
}

KS_KERNEL void spin() {
  printf("spinning \033[2J\n");
  for (;;) sink = sink + 1;
}
