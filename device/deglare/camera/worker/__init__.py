"""The camera process. Only it loads harvesters, and the daemon imports nothing from here."""
