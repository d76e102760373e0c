#include "stock.h"

template <class Source> void transfer(Source &from, Stock &to, int count) {
  if (from.take(count))
    to.put(count);
}

bool sell(Stock &shelf, Stock &cellar, int count) {
  if (shelf.take(count))
    return true;
  transfer(cellar, shelf, count);
  return shelf.take(count);
}

int main() {
  Stock shelf, cellar;
  cellar.put(12);
  return sell(shelf, cellar, 5) ? 0 : 1;
}
