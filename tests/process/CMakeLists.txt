# MPI programs whose whole process is the subject: its exit, its spawns and its polling loops.
