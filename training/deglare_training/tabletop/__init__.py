"""Documents on platens and desks, drawn quickly and with labels, for the layout and upright models."""
