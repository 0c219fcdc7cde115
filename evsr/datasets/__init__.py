"""From recordings to a data set: finding, cutting and joining them, their annotations, and their scores."""
