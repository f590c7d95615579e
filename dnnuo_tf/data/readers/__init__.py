"""Files as people save them, to arrays, tables and images."""
