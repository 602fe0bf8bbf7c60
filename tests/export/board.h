/* What harness.py gives every program. */
#include <stddef.h>

void put(const void *data, size_t size);
/* Whether there was that much. */
int get(void *data, size_t size);
/* Fill the stack below the caller with a pattern, and later see how far down it has been overwritten. */
void paint_stack(void);
size_t stack_used(void);
