// Tables whose columns line up.
#pragma once

#include "cli/cli.h"

// `cells` holds the heading and then each row, `width` cells in each.
void print_table(Words cells, size_t width, bool markdown);
