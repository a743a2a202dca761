/* Carries out the orders that a person gives through the keeper. */
#pragma once

#include "gateway/proxy/proxy.h"

/* Takes a PROXY_ORDER, and answers it once it is in force and on record. */
void orders_obey(struct proxy *proxy, struct parcel *parcel);
