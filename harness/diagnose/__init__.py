"""Why two sides differ. Start at classify.py; only verify.py may say "proven"."""
