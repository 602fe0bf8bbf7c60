"""The past of a stream, and the search for moments like this one."""
