"""Motion by contrast maximisation, and the windows in which it is found."""
