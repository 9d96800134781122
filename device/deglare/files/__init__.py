"""Images and capture folders, on disk and as bytes."""
