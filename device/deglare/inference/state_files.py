from deglare.files.atomic import PARTIAL, make_folder, write_atomically  # noqa: F401 (moved; goes once unused)
