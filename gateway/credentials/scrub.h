/* Finds a task's secrets in a run of bytes, however an echoing server has spelled them. */
#pragma once

#include "base/secret.h"

struct scrub_patterns;
