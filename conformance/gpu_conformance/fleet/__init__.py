"""What a history means at one moment, in words that fit any vendor's API."""
