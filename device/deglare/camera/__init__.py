"""The daemon's side of a camera: a GenICam one, run by `worker/` in another process, or replayed files."""
