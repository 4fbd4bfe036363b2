"""Published claims, rerun through seedwise. Run each as ``python -m studies.NAME``."""
