"""Files and folders, read into documents."""
