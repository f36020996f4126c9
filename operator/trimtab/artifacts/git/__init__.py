"""Git repositories, through the real `git`."""
