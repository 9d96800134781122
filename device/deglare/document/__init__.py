"""From a sequence or a photo to an OCR-ready image and its verdict."""
