"""Takes today's fingerprints in the ways of earlier formats, for `recordings/upgrading.py`.

An old recording is still current if these equal its own, so their results must never change.
"""
