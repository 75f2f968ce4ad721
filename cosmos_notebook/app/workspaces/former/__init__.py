"""The present as earlier formats of recording have it. `recordings/upgrading.py` uses that."""
