"""Private code that several packages share."""
