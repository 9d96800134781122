"""A simulator of the kiosk: invented documents, under film, lit by polarized banks. Needs no torch."""
