"""One module for each subject of the file. See `section.py`."""
