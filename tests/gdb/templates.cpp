// C++ as kernels are written: templates, classes with bases, references and lambdas, most of them inlined.
#include "start.h"

#define OUT_OF_LINE __attribute__((noinline))

volatile int sink;
int input[8] = {2, 7, -1, 8, 2, -8, 1, 8};

OUT_OF_LINE void report(int value) { sink = value; }

namespace tiles {

enum class Order : unsigned char { Rows, Columns };

struct Counted {
  int uses = 0;
  void touch() { uses++; }
};

struct Scaled {
  float scale = 0.5f;
};

template <typename T, int N>
struct Tile : Counted, Scaled {
  T items[N];

  explicit Tile(const int *from) {
    for (int i = 0; i < N; i++) items[i] = static_cast<T>(from[i]);
  }

  T &operator[](int index) {
    touch();
    return items[index];
  }

  template <typename F>
  T fold(T start, F combine) {
    T total = start;
    for (int i = 0; i < N; i++) total = combine(total, (*this)[i]);
    report(uses);
    return total;
  }
};

template <typename T>
T larger(const T &a, const T &b) {
  report(static_cast<int>(a));
  return a < b ? b : a;
}

struct Stage {
  virtual int run(int value) { return value; }
};

struct Doubler : Stage {
  int bias;
  explicit Doubler(int bias) : bias(bias) {}
  OUT_OF_LINE int run(int value) override {
    int doubled = 2 * value;
    report(doubled);
    return doubled + bias;
  }
};

}  // namespace tiles

OUT_OF_LINE void advance(tiles::Stage &stage, int &value, tiles::Order order) {
  if (order == tiles::Order::Columns) value++;
  value = stage.run(value);
  report(value);
}

int work() {
  tiles::Tile<int, 3> whole(input);
  tiles::Tile<float, 2> real(input + 3);
  int offset = input[6];
  int sum = whole.fold(0, [offset](int total, int item) { return total + item + offset; });
  float most = real.fold(-1.0f, [&](float best, float item) {
    return tiles::larger(best, item * real.scale);
  });
  sum = tiles::larger(sum, static_cast<int>(most));
  tiles::Doubler doubler(sum);
  advance(doubler, sum, tiles::Order::Columns);
  advance(doubler, sum, tiles::Order::Rows);
  report(sum);
  return 0;
}
