"""Documents on platens and desks, drawn quickly and with labels, for the page models."""
