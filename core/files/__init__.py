"""Files in a folder or a bucket that several servers share."""
