"""The web page that shows kiosks live."""
