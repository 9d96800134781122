"""What runs on the kiosk. Nothing in this package imports torch or the workstation packages."""
