#pragma once

class Stock {
public:
  /// Removes `count` items. Returns false if there are too few.
  bool take(int count);
  void put(int count);

private:
  int level = 0;
};
