/* Couples the engine's progress with the host's, in both directions. */
#include "progress.h"
