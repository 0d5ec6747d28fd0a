"""The DataFrame functions and their peers: one module for each piece of work.

A module has `PEER`, the packages that the peer needs; `SIZES`; `draw(size, rng)`; and `ours` and
`theirs`, which yield a name and a call for each way to do the work. A call returns some of its
answer, to show that the two sides agree.
"""
