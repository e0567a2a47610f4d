// One unit of a large C++ program. The benchmark links it in many times over.
#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <regex>
#include <string>
#include <unordered_map>
#include <vector>

namespace {

struct Record {
  std::string name;
  std::vector<double> samples;
  std::map<std::string, std::shared_ptr<Record>> links;
};

[[gnu::used]] size_t count_matches(std::unordered_map<int, Record> &records, const std::string &pattern) {
  std::regex wanted(pattern);
  std::function<bool(const Record &)> matches = [&](const Record &record) { return std::regex_search(record.name, wanted); };
  size_t count = 0;
  for (auto &[key, record] : records) {
    std::sort(record.samples.begin(), record.samples.end());
    record.links[pattern] = std::make_shared<Record>(record);
    count += matches(record);
  }
  return count;
}

}  // namespace
