/* Synchronisation of images, some of which may have stopped or failed. */
#pragma once

#include "image.h"

/* A barrier of the team's active images. It is a fault if others have ended. */
bool sync_team(team *in, const char *statement);

/* With a negative `count`, all of the current team. */
bool sync_images(int count, const int *images);

void sync_memory(void);
