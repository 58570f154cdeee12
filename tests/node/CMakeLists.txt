# What a process and its node may do around librma: forks, namespaces, filters and limits.
