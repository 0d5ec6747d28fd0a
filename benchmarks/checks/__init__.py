"""For each kind of study, a healthy world and a broken one for each check.

A world is a function from a seed to an `outcome`. A module has `HEALTHY`, its healthy worlds by
name; `FAULTS`; and `SHARE`, the share of the runs that it can afford. Its docstring is the caption.
"""
