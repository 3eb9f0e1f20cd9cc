# Nothing to build: run.py times bin/whylate.
