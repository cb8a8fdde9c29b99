#pragma once

#include <memory>
#include <string>

#include "coordinator/protocol/combine_tree.h"
#include "coordinator/protocol/job.h"

namespace bsp::coord {

// A worker's finished answers, until they leave as one RESULT.
class Outbox {
 public:
  explicit Outbox(WorkerJob& job) : job_(job), tree_(job.shape().partitions) {}

  void add(Range node, AnswerPtr answer, bool combine) {
    held_.add(node);
    if (!combine) return encode(node, std::move(answer));
    tree_.add(node, std::move(answer),
              [this](AnswerPtr& into, AnswerPtr next) { job_.combine(*into, std::move(next)); });
  }

  // Describes the answers in `result`, and returns their bytes.
  io::Payload take(proto::Result& result) {
    tree_.drain([this](Range node, AnswerPtr answer) { encode(node, std::move(answer)); });
    result = result_;
    clear();
    return bytes_;
  }

  void clear() {
    tree_.drain([](Range, AnswerPtr) {});
    held_.clear();
    result_.Clear();
  }

  const PartitionSet& held() const { return held_; }
  size_t bytes_encoded() const { return result_.sizes().empty() ? 0 : bytes_->size(); }

 private:
  void encode(Range node, AnswerPtr answer) {
    if (result_.sizes().empty()) io::reuse(bytes_);
    const size_t before = bytes_->size();
    job_.encode(std::move(answer), *bytes_);
    result_.add_nodes(node.begin);
    result_.add_nodes(node.end);
    result_.add_sizes(bytes_->size() - before);
  }

  WorkerJob& job_;
  CombineTree<AnswerPtr> tree_;
  PartitionSet held_;
  proto::Result result_;
  std::shared_ptr<std::string> bytes_;
};

}  // namespace bsp::coord
