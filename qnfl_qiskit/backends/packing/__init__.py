"""Many circuits in one job: those of many runs, and side by side on the chip."""
