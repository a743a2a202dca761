/* Tells systemd how the gateway is doing, where it has asked to be told. */
#pragma once

#include "base/attributes.h"

/* The text is as sd_notify(3) takes it. */
PRINTF(1, 2) void notify_manager(const char *format, ...);

/* "READY=1" must follow. */
void notify_reloading(void);
