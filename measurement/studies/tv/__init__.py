"""The return on a TV campaign, from households that saw it and weighted ones that did not."""
