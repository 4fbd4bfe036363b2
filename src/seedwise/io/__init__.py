"""Files: tables, saved predictions, pools, models and run folders."""
