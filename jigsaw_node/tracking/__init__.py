"""Pictures to tracks, and for scrambled signals, tracks back to finer places."""
