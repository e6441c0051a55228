"""Long runs that measure accuracy. Chapters read their results from ``data/measured``."""
