"""One experiment: split, train, certify and add the floor."""

import logging

# The share of the data that is held out where nothing else says which.
TEST_SHARE = 0.2

# Each step is told at the level INFO, which the command line prints.
log = logging.getLogger("graphcert")
