/* The thread that ends what has run out of time. It sleeps while nothing can expire. */
#pragma once

#include <stdbool.h>

/* `expire` returns whether anything may still expire. */
void expiry_start(bool (*expire)(void));

/* Something has got a deadline. Any thread may call it. */
void expiry_wake(void);
