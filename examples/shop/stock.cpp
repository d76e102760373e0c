#include "stock.h"

bool Stock::take(int count) {
  if (level < count)
    return false;
  level -= count;
  return true;
}

void Stock::put(int count) { level += count; }
