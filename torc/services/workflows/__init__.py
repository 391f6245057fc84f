"""Creates, reads, follows and ends workflows."""
