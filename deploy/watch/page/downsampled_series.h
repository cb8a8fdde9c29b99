#pragma once

#include <cmath>
#include <utility>
#include <vector>

namespace bsp::deploy {

// A series of any length in a fixed number of points. While there is room it keeps every point.
// After that, points that fall into one cell of a grid become one, and the cells grow.
//
// A Point has `at`, which never decreases, and `merge(later)`.
template <class Point>
class DownsampledSeries {
 public:
  explicit DownsampledSeries(size_t most) : most_(most) {}

  void add(const Point& point) {
    put(point);
    if (points_.size() > most_) downsample_to(most_);
  }

  void downsample_to(size_t most) {
    while (points_.size() > most) {
      const double span = points_.back().at - points_.front().at;
      cell_ = cell_ > 0 ? 2 * cell_ : (span > 0 ? span : 1) / static_cast<double>(most);
      for (const Point& point : std::exchange(points_, {})) put(point);
    }
  }

  const std::vector<Point>& points() const { return points_; }

 private:
  void put(const Point& point) {
    // The first point stays apart, since a series should begin where it began.
    if (cell_ > 0 && points_.size() > 1 && cell_of(points_.back()) == cell_of(point))
      return points_.back().merge(point);
    points_.push_back(point);
  }

  double cell_of(const Point& point) const {
    return std::floor((point.at - points_.front().at) / cell_);
  }

  size_t most_;
  double cell_ = 0;
  std::vector<Point> points_;
};

}  // namespace bsp::deploy
