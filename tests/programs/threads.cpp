// Threads, locks, conditions and timeouts. What it prints does not depend on the schedule.
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <future>
#include <mutex>
#include <pthread.h>
#include <queue>
#include <thread>
#include <vector>

thread_local long mine = 100;

int main() {
  std::mutex lock;
  std::condition_variable filled;
  std::queue<int> work;
  std::atomic<long> total{0};
  pthread_barrier_t start;
  pthread_barrier_init(&start, nullptr, 5);
  std::vector<std::thread> workers;
  for (int n = 0; n < 4; n++)
    workers.emplace_back([&] {
      pthread_barrier_wait(&start);
      for (;;) {
        std::unique_lock held(lock);
        filled.wait(held, [&] { return !work.empty(); });
        if (work.front() < 0) break;
        mine += work.front();
        work.pop();
      }
      total += mine;
    });
  pthread_barrier_wait(&start);
  for (int item = 1; item <= 201; item++) {
    std::lock_guard held(lock);
    work.push(item <= 200 ? item : -1);
    filled.notify_all();
  }
  for (auto &worker : workers) worker.join();
  std::unique_lock held(lock);
  bool woken = filled.wait_for(held, std::chrono::milliseconds(30), [] { return false; });
  std::printf("%ld %ld %d\n", total.load(), mine, woken);
  try {
    std::async(std::launch::async, [] { throw 42; }).get();
  } catch (int thrown) {
    std::printf("%d\n", thrown);
  }
}
