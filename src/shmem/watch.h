/* Waits until a word of this PE compares with a value. */
#pragma once

/* For a test that fails. A loop of tests is a wait, so it serves peers and lets other PEs have the core. */
void watch_idle(void);
