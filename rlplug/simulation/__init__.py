"""The `Task`, and the one seam through which any environment is stepped."""
