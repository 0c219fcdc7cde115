"""One input to one output, as the commands run it: alone, over a folder, or on a cluster."""
