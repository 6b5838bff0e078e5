#include <gestalt/core/card.hpp>

int main() { return gestalt::detail::open_card != nullptr ? 0 : 1; }
