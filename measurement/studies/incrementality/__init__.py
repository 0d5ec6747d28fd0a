"""What each ad impression caused, from bids that were withheld at random."""
