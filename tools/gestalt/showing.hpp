#pragma once

// The library's pages, plots and contact sheets, under their short names.

#include <gestalt/pages/page.hpp>
#include <gestalt/pages/plot.hpp>
#include <gestalt/pages/sheet.hpp>

namespace gestalt::command {

using namespace pages;  // NOLINT(google-build-using-namespace)

}  // namespace gestalt::command
