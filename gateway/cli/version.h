/* The release, for `--version`, the man pages and the package. CHANGELOG.md has a section for each. */
#pragma once

#define VERSION "0.1.0"
