"""From a capture to an OCR-ready image and its verdict."""
