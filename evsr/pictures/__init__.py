"""Pictures and animations. The plotting libraries load only with these modules."""
