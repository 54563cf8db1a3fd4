"""Zip and tar archives, which are unpacked to a scratch folder and then read as any folder."""
