// Correct uses of C++20's means of synchronisation.
#include <atomic>
#include <barrier>
#include <latch>
#include <memory>
#include <mutex>
#include <semaphore>
#include <shared_mutex>
#include <string>
#include <thread>
#include <vector>

int slots[3], sums[3], counted, viewed, guarded;
std::barrier<> meeting(3);
std::latch started(3);
std::binary_semaphore turn(1);
std::shared_mutex guard;
std::once_flag once;
std::atomic_flag busy;

static void work(int me, std::shared_ptr<std::string> shared) {
  started.arrive_and_wait();
  std::call_once(once, [] { counted = 1; });
  for (int round = 0; round < 3; round++) {
    slots[me] = round + shared->size();
    meeting.arrive_and_wait();
    sums[me] += slots[(me + 1) % 3];
    meeting.arrive_and_wait();
    turn.acquire();
    counted++;
    turn.release();
    std::atomic_ref<int> view(viewed);
    view.store(view.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    while (busy.test_and_set(std::memory_order_acquire)) {}
    sums[me] += *shared == "x";
    busy.clear(std::memory_order_release);
    { std::unique_lock writing(guard); guarded++; }
    { std::shared_lock reading(guard); sums[me] += guarded; }
  }
}

int main() {
  std::vector<std::thread> threads;
  {
    auto shared = std::make_shared<std::string>(40, 'x');
    for (int me = 0; me < 3; me++) threads.emplace_back(work, me, shared);
  }
  for (auto &thread : threads) thread.join();
  return counted != 10;
}
