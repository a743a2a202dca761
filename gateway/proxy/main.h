/* The life of the proxy process: one task's gateway, from the keeper's first message to the last record. */
#pragma once

/* `keeper` is the channel that base/proxy_link.h describes. It ends the process. */
int proxy_main(int keeper);
