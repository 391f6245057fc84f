"""Does what the supervisor does unattended, for every workflow of a namespace."""
