// A correct lock of one byte. GCC 12 calls libatomic for the exchange.
#include <atomic>
#include <thread>
std::atomic<bool> lock{false};
int n;
void work() {
  for (int i = 0; i < 50; i++) {
    while (lock.exchange(true, std::memory_order_acquire)) {}
    n++;
    lock.store(false, std::memory_order_release);
  }
}
int main() {
  std::thread a(work), b(work);
  a.join();
  b.join();
}
